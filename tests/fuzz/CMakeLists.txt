# A project of its own, for clang, which compiles only what loading a file needs. scripts/fuzz builds and runs it.
cmake_minimum_required(VERSION 4.4)
project(tenon_fuzz LANGUAGES CXX)

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
include(${root}/cmake/dependencies.cmake)

file(GLOB sources CONFIGURE_DEPENDS ${root}/src/core/*.cpp ${root}/src/io/*.cpp ${root}/src/cpu/copy/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(allclose|tensor_print|dlpack|sequence_copy)\\.cpp$")
list(APPEND sources ${root}/src/cpu/dispatch.cpp ${root}/src/cuda/absent.cpp)

add_library(loaders STATIC ${sources})
target_compile_features(loaders PUBLIC cxx_std_23)
target_include_directories(loaders PUBLIC ${root}/include ${root}/src ${root}/tests)
target_compile_definitions(loaders PUBLIC _GLIBCXX_ASSERTIONS TENON_X86_TARGETS=0)
target_link_libraries(loaders PUBLIC Boost::headers fmt::fmt hwy::hwy pthreadpool::pthreadpool Threads::Threads
                                     nlohmann_json::nlohmann_json)
target_compile_options(loaders PUBLIC -gline-tables-only -fsanitize=address -fno-sanitize-recover=all)
target_link_options(loaders PUBLIC -fsanitize=address,undefined,fuzzer-no-link)

# Coverage and the checks for undefined behaviour go where a file's numbers go.
set(guided -O1 -fsanitize=undefined,fuzzer-no-link)
list(FILTER sources INCLUDE REGEX "/src/(io/.*|core/layout)\\.cpp$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${guided}")

add_executable(write_seeds write_seeds.cpp)
target_link_libraries(write_seeds PRIVATE loaders)

foreach(format npy safetensors)
  add_executable(${format}_fuzzer ${format}_fuzzer.cpp)
  target_link_libraries(${format}_fuzzer PRIVATE loaders)
  target_link_options(${format}_fuzzer PRIVATE -fsanitize=fuzzer)
endforeach()
