# Run by CPack on the installed tree: moves to where Debian looks what is elsewhere by default.
set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
file(RENAME "${share}/doc/jobmeter/LICENSE" "${share}/doc/jobmeter/copyright")
file(GLOB pages "${share}/man/man1/*.1")
foreach(page IN LISTS pages)
  execute_process(COMMAND gzip -9n "${page}" COMMAND_ERROR_IS_FATAL ANY)
endforeach()
