tenon_require(GTest TARGETS GTest::gmock FETCH google/googletest v1.18.0 INSTALL_GTEST=OFF)

function(tenon_test_options target)
  tenon_compile_options(${target})
  # The tests spend their time in the library, and compile twice as fast like this.
  target_compile_options(${target} PRIVATE -O0)
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp reference/*.cpp)
add_library(tenon_test_support STATIC ${support_sources})
tenon_compile_options(tenon_test_support)
target_compile_options(tenon_test_support PRIVATE -O1)
target_include_directories(tenon_test_support PUBLIC .)
target_compile_definitions(tenon_test_support PUBLIC TENON_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(tenon_test_support PUBLIC tenon::tenon GTest::gmock)

# GoogleMock's header is half the time that a test takes to compile.
file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(tenon_test_precompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp)
tenon_test_options(tenon_test_precompiled)
target_link_libraries(tenon_test_precompiled PRIVATE tenon_test_support)
target_precompile_headers(tenon_test_precompiled PRIVATE <gmock/gmock.h> <filesystem> <random> <span>)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(cpu_targets SSSE3 AVX2 AVX3 AVX3_DL)
else()
  set(cpu_targets NEON)
endif()

# One program from a folder's *_test.cpp, run once on each CPU target; those that the machine lacks are skipped.
function(tenon_add_suite name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_test ${sources})
  tenon_test_options(${name}_test)
  target_link_libraries(${name}_test PRIVATE tenon_test_support ${ARGN})
  if(NOT ARGN)
    target_precompile_headers(${name}_test REUSE_FROM tenon_test_precompiled)
  endif()
  foreach(target IN LISTS cpu_targets)
    add_test(NAME ${name}.${target} COMMAND ${name}_test)
    set_tests_properties(${name}.${target} PROPERTIES ENVIRONMENT TENON_CPU_TARGET=${target} SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

tenon_add_suite(core core)
tenon_add_suite(io io)
tenon_add_suite(peers peers tenon_registry)
file(GLOB families CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ops ops/*)
foreach(family IN LISTS families)
  tenon_add_suite(${family} ops/${family})
endforeach()

# For scripts/test-slow.
add_executable(large_test EXCLUDE_FROM_ALL large/large_test.cpp)
tenon_test_options(large_test)
target_link_libraries(large_test PRIVATE tenon_test_support)

find_package(OpenMP REQUIRED COMPONENTS CXX)
file(GLOB sources CONFIGURE_DEPENDS process/*.cpp)
add_executable(process_test ${sources})
tenon_test_options(process_test)
target_link_libraries(process_test PRIVATE tenon_test_support OpenMP::OpenMP_CXX)
add_test(NAME process COMMAND process_test)
set_tests_properties(process PROPERTIES ENVIRONMENT_MODIFICATION TENON_CPU_TARGET=unset:)

# Without the library, as the containers promise to need no link step.
file(GLOB sources CONFIGURE_DEPENDS containers/*_test.cpp)
add_executable(containers_test ${sources})
tenon_test_options(containers_test)
target_include_directories(containers_test PRIVATE .)
target_link_libraries(containers_test PRIVATE tenon::containers ${tenon_fmt} GTest::gmock_main)
add_test(NAME containers COMMAND containers_test)

add_subdirectory(cuda)
add_subdirectory(compile)
