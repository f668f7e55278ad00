cmake_minimum_required(VERSION 4.4)
project(user LANGUAGES CXX)

find_package(tenon 0.1 REQUIRED COMPONENTS containers)
if(TARGET tenon::tenon OR TARGET fmt::fmt)
  message(FATAL_ERROR "The containers alone brought more with them")
endif()
add_executable(containers_only ../containers_only.cpp)
target_link_libraries(containers_only PRIVATE tenon::containers)

find_package(tenon 0.1 REQUIRED)
add_executable(program ../program.cpp)
target_link_libraries(program PRIVATE tenon::tenon)
