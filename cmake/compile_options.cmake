# For tenon's own targets only: nothing here reaches a program that links tenon.
function(tenon_compile_options target)
  # Contraction would fuse a multiply and an add on some targets only, and so change results between machines.
  # So would a -ffast-math among the flags of the whole build.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math -ffp-contract=off>)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF COMPILE_WARNING_AS_ERROR ${TENON_WERROR})
  if(PROJECT_IS_TOP_LEVEL)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wconversion -Wno-psabi>)
  else()
    # A parent's choice of warnings is for its own code.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-w>)
  endif()
endfunction()
