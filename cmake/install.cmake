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

# A wheel puts these in the environment's prefix, and not in the package.
if(SKBUILD)
  set(shared_data "${SKBUILD_DATA_DIR}/share")
  set(manuals "${shared_data}/man")
else()
  set(shared_data "${CMAKE_INSTALL_DATADIR}")
  set(manuals "${CMAKE_INSTALL_MANDIR}")
endif()
install(FILES packaging/completions/jobmeter.bash
  DESTINATION "${shared_data}/bash-completion/completions" RENAME jobmeter)
install(FILES packaging/completions/_jobmeter DESTINATION "${shared_data}/zsh/site-functions")
install(FILES packaging/completions/jobmeter.fish
  DESTINATION "${shared_data}/fish/vendor_completions.d")
if(NOT CMAKE_CROSSCOMPILING)
  install(FILES "${PROJECT_BINARY_DIR}/jobmeter.1" DESTINATION "${manuals}/man1")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/deb.cmake)
endif()
