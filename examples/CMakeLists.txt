# One program for each file here.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  tenon_compile_options(example_${name})
  target_link_libraries(example_${name} PRIVATE tenon::tenon)
endforeach()
