tenon_require(benchmark TARGETS benchmark::benchmark_main FETCH google/benchmark v1.9.5 BENCHMARK_ENABLE_TESTING=OFF
                                                                BENCHMARK_ENABLE_INSTALL=OFF)

file(GLOB sources CONFIGURE_DEPENDS *_bench.cpp)
add_executable(tenon_bench ${sources})
tenon_compile_options(tenon_bench)
# Two loops of the same few instructions can differ by a quarter with their places in a cache line.
target_compile_options(tenon_bench PRIVATE -falign-functions=64)
target_link_libraries(tenon_bench PRIVATE tenon::tenon benchmark::benchmark_main)

# What the Python in peers/ loads.
file(GLOB sources CONFIGURE_DEPENDS bridge/*.cpp)
add_library(tenon_bridge MODULE ${sources})
tenon_compile_options(tenon_bridge)
target_include_directories(tenon_bridge PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tenon_bridge PRIVATE tenon_registry ${tenon_hwy})
