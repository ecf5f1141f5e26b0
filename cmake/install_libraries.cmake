# Run while installing: copies the system's libraries that `programs` and `shared` need. The C and C++
# runtimes stay the machine's own, and so do libcurl and OpenSSL, for its certificates and security updates.

file(GET_RUNTIME_DEPENDENCIES
  EXECUTABLES ${programs} LIBRARIES ${shared}
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES
    "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|z|curl|crypto|ssl)\\.so" "^lib(torch|c10)")
file(INSTALL ${libraries} DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/fairtrain" FOLLOW_SYMLINK_CHAIN)

# Debian keeps each one's licence under the name of its package.
find_program(dpkg_query dpkg-query)
if(dpkg_query)
  foreach(library ${libraries})
    get_filename_component(name "${library}" NAME)
    execute_process(COMMAND "${dpkg_query}" --search "*/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
    string(REGEX MATCH "^[^:]+" package "${owner}")
    if(EXISTS "/usr/share/doc/${package}/copyright")
      file(INSTALL "/usr/share/doc/${package}/copyright"
        DESTINATION "${CMAKE_INSTALL_PREFIX}/share/doc/fairtrain/third_party/${package}")
    endif()
  endforeach()
endif()
