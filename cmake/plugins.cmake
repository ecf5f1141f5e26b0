# What a plug-in is built with: the headers of the lower layers, and the stamp of their version.

set(plugin_headers "${PROJECT_SOURCE_DIR}/fairtrain/api/plugin.h")
foreach(folder base config text audio hub data schedule report decode checkpoint kernels core
    capabilities ops search optim nn criteria tasks)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/fairtrain/${folder}/*.h")
  list(APPEND plugin_headers ${headers})
endforeach()

file(STRINGS "${LIBTORCH_INCLUDE}/torch/headeronly/version.h" numbers
  REGEX "^#define TORCH_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM numbers REPLACE ".* " "")
list(JOIN numbers . torch_version)

set(plugin_stamp "${PROJECT_BINARY_DIR}/generated/plugin_stamp.h")
list(JOIN plugin_headers "\n" lines)
file(CONFIGURE OUTPUT generated/plugin_headers.txt CONTENT "${lines}\n")
set(write_stamp "${CMAKE_COMMAND}" "-DOUT=${plugin_stamp}" -DVERSION=${PROJECT_VERSION}
  -DTORCH_VERSION=${torch_version} "-DHEADER_LIST=${PROJECT_BINARY_DIR}/generated/plugin_headers.txt"
  -P "${PROJECT_SOURCE_DIR}/cmake/plugin_stamp.cmake")
# Also now, for a linter that runs before any build.
execute_process(COMMAND ${write_stamp} COMMAND_ERROR_IS_FATAL ANY)
add_custom_command(OUTPUT "${plugin_stamp}" COMMAND ${write_stamp} DEPENDS ${plugin_headers} VERBATIM)
add_custom_target(plugin_stamp DEPENDS "${plugin_stamp}")

add_library(fairtrain_plugin_stamp INTERFACE)
add_dependencies(fairtrain_plugin_stamp plugin_stamp)
target_include_directories(fairtrain_plugin_stamp INTERFACE "${PROJECT_BINARY_DIR}/generated")
