include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/jobmeter")
install(TARGETS jobmeter jobmeter_program EXPORT jobmeter)
install(DIRECTORY include/jobmeter TYPE INCLUDE)
install(FILES LICENSE docs/report.schema.json TYPE DOC)
install(EXPORT jobmeter NAMESPACE jobmeter:: FILE jobmeterConfig.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(jobmeterConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/jobmeterConfigVersion.cmake" DESTINATION "${package_dir}")

# Paths in the pkg-config file are relative to the file, so that the installation can be moved.
file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(packaging/jobmeter.pc.in jobmeter.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/jobmeter.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
