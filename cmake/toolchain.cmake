# Warnings, and whatever this machine has that shortens a build.

include(CheckLinkerFlag)

# The arithmetic runs inside LibTorch, so -O3 would only lengthen the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Nothing replaces our functions when they are loaded, so the shared library's may be inlined.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>")

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-Wno-sign-compare>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports these inside the standard library's own string and variant code.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict;-Wno-maybe-uninitialized>")
endif()
if(FAIRTRAIN_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>")
endif()

if(FAIRTRAIN_SANITIZE)
  set(sanitizers -fsanitize=${FAIRTRAIN_SANITIZE} -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-O1;-g1>")
  add_link_options(${sanitizers})
endif()

# Most of a file's time goes to the headers, for the compiler and for clang-tidy alike.
set(CMAKE_UNITY_BUILD ${FAIRTRAIN_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(FAIRTRAIN_CCACHE ccache)
if(FAIRTRAIN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The sloppiness settings are those that ccache needs to cache precompiled headers.
  # With a base folder, another checkout or build folder finds the same cache entries.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_PCH_EXTSUM=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${FAIRTRAIN_CCACHE})
endif()

# Not lld: version 14 misplaces the unwinding tables of GCC's empty cold sections.
foreach(linker mold gold)
  check_linker_flag(CXX "-fuse-ld=${linker}" FAIRTRAIN_HAS_${linker})
  if(FAIRTRAIN_HAS_${linker})
    add_link_options("-fuse-ld=${linker}")
    break()
  endif()
endforeach()
