include(${CMAKE_CURRENT_LIST_DIR}/cache_dir.cmake)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(gcc_dir ${tenon_cache}/aarch64-gcc)
set(CMAKE_CXX_COMPILER ${gcc_dir}/bin/aarch64-conda-linux-gnu-g++)
file(GLOB gcc_libraries ${gcc_dir}/lib/gcc/aarch64-conda-linux-gnu/*)
# A CPU with NEON and nothing newer.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu cortex-a72 -L ${gcc_dir}/aarch64-conda-linux-gnu/sysroot
                                  -E LD_LIBRARY_PATH=${gcc_libraries})

set(CMAKE_FIND_ROOT_PATH ${tenon_cache}/aarch64)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
