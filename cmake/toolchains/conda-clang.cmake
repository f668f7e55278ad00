include(${CMAKE_CURRENT_LIST_DIR}/cache_dir.cmake)

set(CMAKE_C_COMPILER ${tenon_cache}/newest/bin/clang)
set(CMAKE_CXX_COMPILER ${tenon_cache}/newest/bin/clang++)
set(CMAKE_PREFIX_PATH ${tenon_cache}/newest)
# The system's headers and libraries belong to another C library.
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
