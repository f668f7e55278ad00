file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# An object library, as a linker would drop the files of a static one that only register themselves.
add_library(tenon_registry OBJECT ${sources})
tenon_compile_options(tenon_registry)
target_include_directories(tenon_registry PUBLIC ..)
target_link_libraries(tenon_registry PUBLIC tenon::tenon nlohmann_json::nlohmann_json)
set_target_properties(tenon_registry PROPERTIES POSITION_INDEPENDENT_CODE ON)
