# fairtrain_program(NAME FOLDER): builds bin/fairtrain-NAME from NAME.cc and one layer.
function(fairtrain_program name layer)
  if(NOT EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${name}.cc")
    return()
  endif()
  add_executable(fairtrain-${name} ${name}.cc)
  target_link_libraries(fairtrain-${name} PRIVATE fairtrain_${layer} CLI11::CLI11)
  set_target_properties(fairtrain-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endfunction()

fairtrain_program(config config)
fairtrain_program(train app)
fairtrain_program(eval app)
fairtrain_program(transcribe app)
fairtrain_program(doctor distributed)

configure_file(fairtrain-train.py "${PROJECT_BINARY_DIR}/bin/fairtrain-train.py" COPYONLY)
