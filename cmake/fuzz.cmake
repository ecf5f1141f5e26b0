# tests/fuzz/FOLDER.cc and tests/fuzz/FOLDER_*.cc are libFuzzer's entry points into fairtrain/FOLDER.
# With FAIRTRAIN_FUZZ each becomes a program, fuzz/fuzz_NAME, and all code is instrumented. Other
# builds only compile them, so that they stay correct and the linter sees them.

option(FAIRTRAIN_FUZZ "Build tests/fuzz with libFuzzer and the sanitizers; needs clang" OFF)

if(FAIRTRAIN_FUZZ)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    message(FATAL_ERROR
      "FAIRTRAIN_FUZZ needs clang: configure a new build folder with -DCMAKE_CXX_COMPILER=clang++")
  endif()
  set(sanitizers -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-gline-tables-only>")
  add_link_options(${sanitizers})
  string(REPLACE "-O2" "-O1" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
elseif(NOT FAIRTRAIN_TESTS)
  return()
endif()

file(GLOB entry_points CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tests/fuzz/*.cc")
foreach(source ${entry_points})
  get_filename_component(name "${source}" NAME_WE)
  string(REGEX MATCH "^[a-z]+" folder ${name})
  if(FAIRTRAIN_FUZZ)
    add_executable(fuzz_${name} "${source}")
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fuzz")
  else()
    add_library(fuzz_${name} OBJECT "${source}")
  endif()
  target_link_libraries(fuzz_${name} PRIVATE fairtrain_${folder})
endforeach()
