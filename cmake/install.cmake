include(CMakePackageConfigHelpers)

install(TARGETS cuprum cuprum_static EXPORT cuprum)
install(TARGETS cuprum_sim LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(DIRECTORY include/cuprum TYPE INCLUDE)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/cuprum")
install(EXPORT cuprum NAMESPACE cuprum:: FILE cuprum-config.cmake DESTINATION "${package}")
write_basic_package_version_file(cuprum-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/cuprum-config-version.cmake" DESTINATION "${package}")

# Paths relative to the .pc file, so that the installed tree can move.
file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/cuprum.pc.in cuprum.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/cuprum.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
