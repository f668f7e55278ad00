# Each dependency is the parent project's target, else an installed package, else a pinned download.
include(FetchContent)
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})

# Adds a project from GitHub to the build, with these NAME=VALUE options. The parent's cache is left alone.
function(tenon_fetch repository revision)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(BUILD_SHARED_LIBS OFF)
  set(BUILD_TESTING OFF)
  foreach(option IN LISTS ARGN)
    string(REPLACE "=" ";" name_and_value ${option})
    set(${name_and_value})
  endforeach()
  cmake_path(GET repository FILENAME name)
  FetchContent_Declare(${name} URL https://github.com/${repository}/archive/${revision}.tar.gz SYSTEM)
  FetchContent_MakeAvailable(${name})
  set(tenon_fetched ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

function(tenon_first_target result)
  set(${result} "" PARENT_SCOPE)
  foreach(target IN LISTS ARGN)
    if(TARGET ${target})
      set(${result} ${target} PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Sets tenon_<package> to the first of TARGETS that exists. FETCH holds tenon_fetch's arguments.
function(tenon_require package)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "VERSION" "TARGETS;FETCH")
  tenon_first_target(target ${arg_TARGETS})
  if(NOT target)
    # Asked for no version, as some packages refuse a request for an older major version than their own.
    find_package(${package} QUIET)
    if(${package}_FOUND AND arg_VERSION AND ${package}_VERSION VERSION_LESS arg_VERSION)
      message(FATAL_ERROR "tenon needs ${package} ${arg_VERSION} or later, but found ${${package}_VERSION}. "
                          "To download it instead, pass -DCMAKE_DISABLE_FIND_PACKAGE_${package}=ON.")
    endif()
    tenon_first_target(target ${arg_TARGETS})
  endif()
  if(NOT target AND arg_FETCH)
    message(STATUS "tenon: ${package} is not installed, so it is downloaded")
    tenon_fetch(${arg_FETCH})
    tenon_first_target(target ${arg_TARGETS})
  endif()
  set(tenon_${package} ${target} PARENT_SCOPE)
endfunction()

find_package(Threads REQUIRED)

tenon_require(Boost VERSION 1.74 TARGETS Boost::variant2 Boost::headers)
set(tenon_installed_Boost Boost::headers)
if(NOT tenon_Boost)
  foreach(library config assert mp11 variant2)
    tenon_fetch(boostorg/${library} boost-1.91.0)
    if(TENON_INSTALL)
      install(DIRECTORY ${tenon_fetched}/include/ TYPE INCLUDE)
    endif()
  endforeach()
  set(tenon_Boost Boost::variant2)
  set(tenon_installed_Boost "") # its headers then lie beside tenon's
endif()

tenon_require(fmt VERSION 9 TARGETS fmt::fmt FETCH fmtlib/fmt 12.2.0 FMT_INSTALL=${TENON_INSTALL})
tenon_require(dlpack TARGETS dlpack::dlpack dlpack FETCH dmlc/dlpack v1.3 BUILD_MOCK=OFF)
tenon_require(nlohmann_json VERSION 3.11 TARGETS nlohmann_json::nlohmann_json FETCH nlohmann/json v3.12.0)
tenon_require(
  hwy VERSION 1.0.3 TARGETS hwy::hwy hwy
  FETCH google/highway 1.4.0 HWY_ENABLE_CONTRIB=OFF HWY_ENABLE_EXAMPLES=OFF HWY_ENABLE_TESTS=OFF
        HWY_ENABLE_INSTALL=${TENON_INSTALL})
# pthreadpool has no releases.
tenon_require(
  pthreadpool TARGETS pthreadpool::pthreadpool pthreadpool
  FETCH Maratyszcza/pthreadpool 1787867f6183f056420e532eec640cba25efafea PTHREADPOOL_BUILD_TESTS=OFF
        PTHREADPOOL_BUILD_BENCHMARKS=OFF)
