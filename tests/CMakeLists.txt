find_package(GTest REQUIRED)

add_library(fairtrain_test_support STATIC support/files.cc)
target_link_libraries(fairtrain_test_support PUBLIC
  fairtrain_base GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
set_source_files_properties(support/files.cc PROPERTIES
  COMPILE_DEFINITIONS FAIRTRAIN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# fairtrain_test(FOLDER): one program from tests/FOLDER/**/*_test.cc.
function(fairtrain_test folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*_test.cc")
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE fairtrain_${folder} fairtrain_test_support)
  # Optimising test bodies would double their compile time and save none.
  target_compile_options(${folder}_test PRIVATE -O0)
  add_test(NAME ${folder} COMMAND ${folder}_test)
endfunction()

# Its own project builds this against an installed copy. Here the compiler and the linter see it.
add_library(consumer OBJECT consumer/consumer.cc)
target_include_directories(consumer PRIVATE "${PROJECT_SOURCE_DIR}")

foreach(folder base config text audio data schedule report decode
               ops distributed checkpoint nn optim models train app)
  fairtrain_test(${folder})
endforeach()
