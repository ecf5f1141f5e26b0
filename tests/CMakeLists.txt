find_package(GTest REQUIRED)

# Optimising test bodies would double their compile time and save none.
add_compile_options(-O0)
# A program and a library can share a precompiled header only if their flags are the same.
set(CMAKE_CXX_COMPILE_OPTIONS_PIE ${CMAKE_CXX_COMPILE_OPTIONS_PIC})

add_library(fairtrain_test_support STATIC support/files.cc)
target_link_libraries(fairtrain_test_support PUBLIC
  fairtrain_base GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
set_source_files_properties(support/files.cc PROPERTIES
  COMPILE_DEFINITIONS FAIRTRAIN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# It spares most of pytest's runs the loading of LibTorch. A sanitizer must be loaded first itself.
if(NOT FAIRTRAIN_SANITIZE)
  add_library(fork_server MODULE support/fork_server.cc)
  target_link_libraries(fork_server PRIVATE ${CMAKE_DL_LIBS})
endif()

set(test_headers <filesystem> <fmt/format.h> <gmock/gmock.h> <nlohmann/json.hpp> <span>)
fairtrain_precompiled_header(plain_test_headers LINKS fairtrain_test_support
  HEADERS ${test_headers})
fairtrain_precompiled_header(torch_test_headers LINKS fairtrain_test_support LibTorch::LibTorch
  HEADERS ${test_headers} <ATen/Context.h> <ATen/core/Tensor.h>)

# fairtrain_test(FOLDER HEADERS): one program from tests/FOLDER/**/*_test.cc.
function(fairtrain_test path headers)
  get_filename_component(folder ${path} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${path}/*_test.cc")
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE fairtrain_${folder} fairtrain_test_support)
  target_precompile_headers(${folder}_test REUSE_FROM ${headers})
  add_test(NAME ${folder} COMMAND ${folder}_test)
endfunction()

# Its own project builds this against an installed copy. Here the compiler and the linter see it.
add_library(consumer OBJECT consumer/consumer.cc)
target_include_directories(consumer PRIVATE "${PROJECT_SOURCE_DIR}")

foreach(folder base config text audio data schedule report decode)
  fairtrain_test(${folder} plain_test_headers)
endforeach()
foreach(folder core ops search distributed checkpoint optim train tuning sweep models/wav2vec2
    models/transformer models/av_hubert models/zipformer)
  fairtrain_test(${folder} torch_test_headers)
endforeach()
target_link_libraries(wav2vec2_test PRIVATE fairtrain_app)
target_link_libraries(transformer_test PRIVATE fairtrain_app)
target_link_libraries(av_hubert_test PRIVATE fairtrain_app ZLIB::ZLIB)
target_link_libraries(zipformer_test PRIVATE fairtrain_app ZLIB::ZLIB)

# test_install.py builds this against an installed copy. Here the compiler and the linter see it.
add_library(example_plugin OBJECT "${PROJECT_SOURCE_DIR}/examples/plugin/plugin.cc")
target_link_libraries(example_plugin PRIVATE fairtrain_core fairtrain_test_support fairtrain_plugin_stamp)
target_precompile_headers(example_plugin REUSE_FROM torch_test_headers)

# A family that only the tests have, and a plug-in of it.
file(GLOB toy_sources CONFIGURE_DEPENDS "toy/*.cc")
add_library(toy_family STATIC ${toy_sources})
target_link_libraries(toy_family PUBLIC fairtrain_app fairtrain_test_support fairtrain_plugin_stamp)
target_precompile_headers(toy_family REUSE_FROM torch_test_headers)
add_library(toy MODULE $<TARGET_OBJECTS:toy_family>)
target_link_libraries(toy PRIVATE fairtrain_shared)
target_link_options(toy PRIVATE LINKER:-Bsymbolic-functions)  # As fairtrain_add_plugin links.
set_target_properties(toy PROPERTIES
  LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/toy")

# Whole runs on a device that stands in for a GPU. docs/development.md describes it.
file(GLOB stand_in_sources CONFIGURE_DEPENDS "stand_in/*.cc")
add_executable(stand_in_test ${stand_in_sources})
target_link_libraries(stand_in_test PRIVATE toy_family fairtrain_prepare)
target_precompile_headers(stand_in_test REUSE_FROM torch_test_headers)
add_test(NAME stand_in COMMAND stand_in_test)
