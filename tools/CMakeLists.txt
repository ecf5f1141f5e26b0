# fairtrain_program(NAME FOLDER): builds bin/fairtrain-NAME from NAME.cc and one layer.
function(fairtrain_program name layer)
  add_executable(fairtrain-${name} ${name}.cc)
  target_link_libraries(fairtrain-${name} PRIVATE fairtrain_${layer} CLI11::CLI11)
  set_property(GLOBAL APPEND PROPERTY FAIRTRAIN_PROGRAMS fairtrain-${name})
  set_target_properties(fairtrain-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endfunction()

fairtrain_program(config config)
fairtrain_program(prepare prepare)
fairtrain_program(preprocess preprocess)
fairtrain_program(compare compare)
fairtrain_program(train shared)
fairtrain_program(generate shared)
fairtrain_program(eval shared)
fairtrain_program(transcribe shared)
fairtrain_program(align shared)
# It has fairtrain-prepare write the data folder.
add_dependencies(fairtrain-align fairtrain-prepare)
fairtrain_program(checkpoint shared)
fairtrain_program(units shared)
fairtrain_program(features shared)
fairtrain_program(doctor shared)
# It has fairtrain-train try the tuned kernels.
add_dependencies(fairtrain-doctor fairtrain-train)
if(TARGET kenlm-build-binary)
  set_property(GLOBAL APPEND PROPERTY FAIRTRAIN_PROGRAMS kenlm-build-binary)
endif()

# All that is installed.
get_property(programs GLOBAL PROPERTY FAIRTRAIN_PROGRAMS)
add_custom_target(programs)
add_dependencies(programs ${programs} fairtrain)

configure_file(fairtrain-train.py "${PROJECT_BINARY_DIR}/bin/fairtrain-train.py" COPYONLY)

# The build folder is laid out like an installation, so that the programs find what ships with them.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/fairtrain")
foreach(folder sample configs examples)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}"
       "${PROJECT_BINARY_DIR}/share/fairtrain/${folder}" SYMBOLIC)
endforeach()
