cmake_minimum_required(VERSION 4.4)
project(
  tenon
  VERSION 0.1.0
  DESCRIPTION "The typed containers of the big ML frameworks, and their operators, for C++"
  LANGUAGES CXX)

# The aarch64 cross check has to make do with an older GCC.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16 AND NOT CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "tenon needs GCC 16 or a current Clang, but found GCC ${CMAKE_CXX_COMPILER_VERSION}. "
                      "`scripts/setup toolchain` installs one.")
endif()

option(TENON_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TENON_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(TENON_BUILD_BENCHMARKS "Build the benchmarks, and the bridge that compares tenon with its peers" OFF)
option(TENON_CUDA "Build the CUDA back end; needs the CUDA toolkit, 13.0 or later" OFF)
option(TENON_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
option(TENON_WERROR "Treat warnings in tenon's own code as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CACHE{CMAKE_BUILD_TYPE} TYPE STRING HELP "The type of build" FORCE VALUE Release)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/dependencies.cmake)
include(cmake/compile_options.cmake)

add_library(tenon_containers INTERFACE)
add_library(tenon::containers ALIAS tenon_containers)
target_compile_features(tenon_containers INTERFACE cxx_std_23)
target_include_directories(tenon_containers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tenon_containers INTERFACE $<BUILD_INTERFACE:${tenon_Boost}>
                                                 $<INSTALL_INTERFACE:${tenon_installed_Boost}>)
set_target_properties(tenon_containers PROPERTIES EXPORT_NAME containers)
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(tenon_containers PROPERTIES SYSTEM ON)
endif()

file(GLOB_RECURSE tenon_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER tenon_sources EXCLUDE REGEX "/src/cuda/[^/]*$")
add_library(tenon ${tenon_sources})
add_library(tenon::tenon ALIAS tenon)
tenon_compile_options(tenon)
target_include_directories(tenon PRIVATE src)
# A dependency may have any name in this build; once installed, it has the one that its package gives it.
target_link_libraries(
  tenon
  PUBLIC tenon::containers
         "$<BUILD_INTERFACE:${tenon_fmt};${tenon_dlpack}>"
         "$<INSTALL_INTERFACE:fmt::fmt;dlpack::dlpack>"
  PRIVATE Threads::Threads
          $<BUILD_INTERFACE:${tenon_nlohmann_json}>
          $<BUILD_INTERFACE:${tenon_hwy}> $<INSTALL_INTERFACE:hwy::hwy>
          $<BUILD_INTERFACE:${tenon_pthreadpool}> $<INSTALL_INTERFACE:pthreadpool::pthreadpool>)
# The kernels are the product, so they are optimised in every build but Debug. Without trapping math the compiler may
# vectorise comparisons; no value changes.
target_compile_options(tenon PRIVATE -fno-trapping-math -fno-math-errno $<$<CONFIG:RelWithDebInfo,>:-O3>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # GCC would clear and copy each small struct with a `rep` instruction, whose start costs a tiny call a sixth.
  target_compile_options(tenon PRIVATE -mstringop-strategy=libcall)
  # A loop of one move runs a tenth slower wherever the linker lets it straddle two cache lines.
  set_property(SOURCE src/cpu/copy/move_rows.cpp APPEND PROPERTY COMPILE_OPTIONS -falign-loops=32)
  # GCC would also move a kernel's row pointers through vectors, which takes longer than a short row does.
  file(GLOB resize_sources src/cpu/resize/*.cpp)
  set_property(SOURCE ${resize_sources} APPEND PROPERTY COMPILE_OPTIONS -fno-tree-slp-vectorize)
endif()
# The pool's threads and the fork handler outlive a dlclose, so the code must too.
target_link_options(tenon PRIVATE LINKER:-z,nodelete LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(
  tenon
  PROPERTIES POSITION_INDEPENDENT_CODE ON
             CXX_VISIBILITY_PRESET hidden
             VISIBILITY_INLINES_HIDDEN ON
             DEFINE_SYMBOL ""
             VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(cmake/cuda.cmake)

if(TENON_INSTALL)
  include(cmake/install.cmake)
endif()
if(TENON_BUILD_TESTS OR TENON_BUILD_BENCHMARKS)
  add_subdirectory(tests/registry)
endif()
if(TENON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TENON_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(TENON_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
