# Tests that run the compiler: headers alone, the whole API, misuse, and the code in the docs.
set(includes $<REMOVE_DUPLICATES:$<TARGET_PROPERTY:tenon,INTERFACE_INCLUDE_DIRECTORIES>>)
set(others "$<FILTER:${includes},EXCLUDE,^(/usr/include|${PROJECT_SOURCE_DIR}/include)$>")
file(
  GENERATE
  OUTPUT flags.txt
  CONTENT "-std=c++23 -fsyntax-only -Wall -Wextra -Wconversion -Werror \"-I${PROJECT_SOURCE_DIR}/include\"
$<$<BOOL:${others}>:-isystem \"$<JOIN:${others},\" -isystem \">\">\n")
set(compile ${CMAKE_CXX_COMPILER} @${CMAKE_CURRENT_BINARY_DIR}/flags.txt)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
foreach(header IN LISTS headers)
  add_test(NAME alone.${header} COMMAND ${compile} -Wpedantic -include ${header} -x c++ /dev/null)
endforeach()

add_test(NAME api COMMAND ${compile} ${CMAKE_CURRENT_SOURCE_DIR}/api.cpp)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS misuse.cpp)
add_test(NAME misuse.none COMMAND ${compile} ${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp)
file(STRINGS misuse.cpp cases REGEX "^#ifdef")
foreach(case IN LISTS cases)
  string(REGEX MATCH "^#ifdef ([A-Z_]+) +// (.*)" case "${case}")
  add_test(NAME misuse.${CMAKE_MATCH_1} COMMAND ${compile} -D${CMAKE_MATCH_1} ${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp)
  set_tests_properties(misuse.${CMAKE_MATCH_1} PROPERTIES PASS_REGULAR_EXPRESSION "error.*${CMAKE_MATCH_2}")
endforeach()

file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/README.md
     ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  add_test(NAME blocks.${page} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compile-blocks ${PROJECT_SOURCE_DIR}/${page}
                                       ${compile} -Wno-unused)
endforeach()

get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES LABELS compile)
