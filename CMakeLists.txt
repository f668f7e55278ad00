cmake_minimum_required(VERSION 3.25)
project(
  tenon
  VERSION 0.1.0
  DESCRIPTION "The typed containers of the big ML frameworks, and their operators, for C++"
  LANGUAGES CXX)

option(TENON_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TENON_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(TENON_BUILD_BENCHMARKS "Build the benchmarks, and the bridge that compares tenon with its peers" OFF)
option(TENON_WERROR "Treat warnings in tenon's own code as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/compile_options.cmake)

file(GLOB_RECURSE tenon_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(tenon ${tenon_sources})
add_library(tenon::tenon ALIAS tenon)
tenon_compile_options(tenon)
target_compile_features(tenon PUBLIC cxx_std_20)
target_include_directories(
  tenon
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_link_libraries(
  tenon
  PUBLIC Boost::headers fmt::fmt dlpack::dlpack
  PRIVATE hwy::hwy pthreadpool::pthreadpool Threads::Threads $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# The kernels are the product, so they are optimised in every build but Debug. Without trapping math the compiler may
# vectorise comparisons; no value changes.
target_compile_options(tenon PRIVATE -fno-trapping-math -fno-math-errno $<$<CONFIG:RelWithDebInfo,>:-O3>)
set_target_properties(
  tenon
  PROPERTIES POSITION_INDEPENDENT_CODE ON
             CXX_VISIBILITY_PRESET hidden
             VISIBILITY_INLINES_HIDDEN ON
             VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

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
