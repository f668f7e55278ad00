# The install rules and the packages. No installed file holds an absolute path, so a prefix can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tenon)
get_target_property(library_type tenon TYPE)

install(TARGETS tenon_containers EXPORT tenon-containers INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS tenon EXPORT tenon-targets)
install(EXPORT tenon-containers NAMESPACE tenon:: DESTINATION ${package_dir})
install(EXPORT tenon-targets NAMESPACE tenon:: DESTINATION ${package_dir})
install(DIRECTORY include/tenon TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

configure_file(cmake/tenon-config.cmake.in tenon-config.cmake @ONLY)
write_basic_package_version_file(tenon-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tenon-config.cmake ${PROJECT_BINARY_DIR}/tenon-config-version.cmake
              cmake/Findpthreadpool.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH includes_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(library_type STREQUAL "STATIC_LIBRARY")
  set(pc_static_requires ", libhwy")
  set(pc_static_libs " -lpthreadpool -pthread")
endif()
configure_file(cmake/tenon.pc.in tenon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tenon.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The tenon project")
  set(CPACK_PACKAGE_FILE_NAME tenon-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_NAME libtenon-dev)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libboost-dev, libfmt-dev, libdlpack-dev, libhwy-dev, libpthreadpool-dev")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
