# One suite for the CUDA back end, in two programs: cuda_host_test, in which the host stands in for the GPU, and with
# TENON_CUDA also cuda_test, which needs a real one.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_library(tenon_cuda_suite OBJECT ${sources})
tenon_test_options(tenon_cuda_suite)
target_link_libraries(tenon_cuda_suite PUBLIC tenon_test_support)
tenon_reuse_precompiled(tenon_cuda_suite)

set(kernels ${tenon_cuda_sources})
list(FILTER kernels INCLUDE REGEX "\\.cu$")
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
set_source_files_properties(${tenon_cuda_flushing_sources} PROPERTIES COMPILE_DEFINITIONS TENON_FLUSH_SUBNORMALS)
# The library's own objects, less its back end; and the replay of the peers' vectors, which finds a GPU here.
add_executable(
  cuda_host_test host_runtime.cpp ${tenon_cuda_sources} "$<FILTER:$<TARGET_OBJECTS:tenon>,EXCLUDE,/src/cuda/[^/]*$>"
                 "$<FILTER:$<TARGET_OBJECTS:peers_test>,INCLUDE,/vectors_test[^/]*$>")
tenon_compile_options(cuda_host_test)
target_compile_options(cuda_host_test PRIVATE -O1)
target_include_directories(cuda_host_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cuda_host_test PRIVATE tenon_cuda_suite tenon_registry ${tenon_hwy} ${tenon_pthreadpool})
add_test(NAME cuda.host COMMAND cuda_host_test --gtest_filter=-*_cpu)

if(TENON_CUDA)
  add_executable(cuda_test real_driver.cu)
  set_source_files_properties(real_driver.cu PROPERTIES LANGUAGE CXX)
  tenon_test_options(cuda_test)
  target_link_libraries(cuda_test PRIVATE tenon_cuda_suite CUDA::cudart)
  add_test(NAME cuda.gpu COMMAND cuda_test)
  set_tests_properties(cuda.gpu PROPERTIES SKIP_REGULAR_EXPRESSION "has no GPU")
endif()
