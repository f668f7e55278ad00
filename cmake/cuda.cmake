# The CUDA back end, or the one file that stands in for it. Turning it on changes the flags of no other source.
set(cuda_dir ${PROJECT_SOURCE_DIR}/src/cuda)
# All that lies above the runtime layer. The tests compile these for the host too.
file(GLOB tenon_cuda_sources CONFIGURE_DEPENDS ${cuda_dir}/*.cpp ${cuda_dir}/*.cu)
list(REMOVE_ITEM tenon_cuda_sources ${cuda_dir}/absent.cpp ${cuda_dir}/runtime.cu)
set(tenon_cuda_flushing_sources ${cuda_dir}/fake_quant.cu)

if(NOT TENON_CUDA)
  target_sources(tenon PRIVATE ${cuda_dir}/absent.cpp)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90) # newer GPUs compile the PTX for 90
endif()
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  unset(CACHE{CMAKE_CUDA_COMPILER})
  message(FATAL_ERROR "TENON_CUDA needs nvcc 13.0 or later, on PATH or in CUDACXX, and a host compiler that it accepts: "
                      "nvcc 13.0 takes none after GCC 15, so name one in CUDAHOSTCXX.")
endif()
# The shared runtime, so that a process with PyTorch in it has only one. It loads the driver on first use.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
find_package(CUDAToolkit 13.0 REQUIRED)

add_library(tenon_cuda OBJECT ${tenon_cuda_sources} ${cuda_dir}/runtime.cu)
tenon_compile_options(tenon_cuda)
target_include_directories(tenon_cuda PRIVATE src)
target_link_libraries(tenon_cuda PRIVATE tenon::containers ${tenon_fmt})
# Without --fmad=false nvcc would fuse where the CPU does not. With TENON_WERROR, a spilled register is an error.
set(nvcc_options --expt-relaxed-constexpr --fmad=false -Xcompiler=-ffp-contract=off -Xptxas=--warn-on-spills)
target_compile_options(tenon_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")
set_source_files_properties(${tenon_cuda_flushing_sources} PROPERTIES COMPILE_OPTIONS --ftz=true)
# nvcc 13.0 knows no C++23, so the kernels and the headers that they include keep to C++20.
set_target_properties(
  tenon_cuda
  PROPERTIES CUDA_STANDARD 20
             POSITION_INDEPENDENT_CODE ON
             CXX_VISIBILITY_PRESET hidden
             CUDA_VISIBILITY_PRESET hidden
             VISIBILITY_INLINES_HIDDEN ON)

target_sources(tenon PRIVATE $<TARGET_OBJECTS:tenon_cuda>)
target_link_libraries(tenon PRIVATE $<LINK_ONLY:CUDA::cublas> $<LINK_ONLY:CUDA::cudart>)
set_target_properties(tenon PROPERTIES LINKER_LANGUAGE CXX)
