# stb is headers only, and has neither a CMake package nor releases.
find_path(stb_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb)
if(NOT stb_INCLUDE_DIR)
  tenon_fetch(nothings/stb 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55)
  set(stb_INCLUDE_DIR ${tenon_fetched})
endif()
file(CONFIGURE OUTPUT stb.cpp CONTENT "#include <stb_image.h>\n#include <stb_image_write.h>\n")
add_library(tenon_stb STATIC ${CMAKE_CURRENT_BINARY_DIR}/stb.cpp)
target_compile_definitions(tenon_stb PRIVATE STB_IMAGE_IMPLEMENTATION STB_IMAGE_WRITE_IMPLEMENTATION)
target_compile_options(tenon_stb PRIVATE -O2 -w)
target_include_directories(tenon_stb SYSTEM PUBLIC ${stb_INCLUDE_DIR})

add_library(tenon_example_support STATIC support/image.cpp)
tenon_compile_options(tenon_example_support)
target_link_libraries(tenon_example_support PUBLIC tenon::tenon PRIVATE tenon_stb)

# One program for each file here.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  tenon_compile_options(example_${name})
  target_link_libraries(example_${name} PRIVATE tenon::tenon tenon_example_support)
endforeach()
