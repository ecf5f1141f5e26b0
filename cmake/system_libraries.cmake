# Functions for install scripts, about the system's libraries that the programs need.

# find_system_libraries(BUILD RESULT [PATTERN...]): all but LibTorch, the C and C++ runtimes, and
# those whose names match a pattern.
function(find_system_libraries build result)
  load_cache("${build}" READ_WITH_PREFIX built_ CMAKE_PROJECT_VERSION)
  set(shared "${build}/bin/libfairtrain-${built_CMAKE_PROJECT_VERSION}.so")
  file(GET_RUNTIME_DEPENDENCIES
    EXECUTABLES "${build}/bin/fairtrain-prepare" LIBRARIES ${shared}
    RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES
      "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|z)\\.so" "^lib(torch|c10)" ${ARGN})
  set(${result} ${libraries} PARENT_SCOPE)
endfunction()

# install_licences(PREFIX LIBRARY...): those of the libraries, and of the system's headers that are
# compiled in. Debian keeps each under the name of its package, and the common texts apart.
function(install_licences prefix)
  find_program(dpkg_query dpkg-query)
  if(NOT dpkg_query)
    return()
  endif()
  set(folder "${prefix}/share/doc/fairtrain/third_party")
  set(packages libcli11-dev libeigen3-dev nlohmann-json3-dev)
  foreach(library ${ARGN})
    get_filename_component(name "${library}" NAME)
    execute_process(COMMAND "${dpkg_query}" --search "*/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
    string(REGEX MATCH "^[^:]+" package "${owner}")
    list(APPEND packages ${package})
  endforeach()
  foreach(package ${packages})
    if(EXISTS "/usr/share/doc/${package}/copyright")
      file(INSTALL "/usr/share/doc/${package}/copyright" DESTINATION "${folder}/${package}"
        FOLLOW_SYMLINK_CHAIN)
    endif()
  endforeach()
  file(GLOB texts /usr/share/common-licenses/*[0-9] /usr/share/common-licenses/BSD)
  file(INSTALL ${texts} DESTINATION "${folder}/common-licenses")
endfunction()
