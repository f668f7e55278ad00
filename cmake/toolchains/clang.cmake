# Clang with the standard library of the g++ on PATH, which need not be the system's.
set(CMAKE_CXX_COMPILER clang++-22)
execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET libgcc PARENT_PATH gcc_dir)
set(CMAKE_CXX_FLAGS_INIT --gcc-install-dir=${gcc_dir})
