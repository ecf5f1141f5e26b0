# An installation finds everything relative to itself, so it can be moved:
#
#   bin/  include/  lib/libfairtrain.so  lib/cmake/  share/fairtrain/  share/doc/fairtrain/
#   include/fairtrain-VERSION/  lib/libfairtrain-VERSION.so    what plug-ins are built with
#   lib/fairtrain/    with FAIRTRAIN_BUNDLE, LibTorch and the other libraries

include(CMakePackageConfigHelpers)

get_property(programs GLOBAL PROPERTY FAIRTRAIN_PROGRAMS)
install(TARGETS ${programs} RUNTIME DESTINATION bin)
install(PROGRAMS tools/fairtrain-train.py DESTINATION bin)
install(DIRECTORY configs sample DESTINATION share/fairtrain)
install(FILES README.md LICENSE DESTINATION share/doc/fairtrain)
install(DIRECTORY docs third_party DESTINATION share/doc/fairtrain FILES_MATCHING PATTERN *.md PATTERN *.svg)
install(FILES tools/completion.bash
  DESTINATION share/bash-completion/completions RENAME fairtrain-train)

install(TARGETS fairtrain EXPORT fairtrain-targets LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(FILES fairtrain/api/v1.h DESTINATION include/fairtrain/api)
install(EXPORT fairtrain-targets NAMESPACE fairtrain:: DESTINATION lib/cmake/fairtrain)
write_basic_package_version_file(fairtrain-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/fairtrain-config.cmake "${PROJECT_BINARY_DIR}/fairtrain-config-version.cmake"
  "${PROJECT_BINARY_DIR}/fairtrain-plugin.cmake" DESTINATION lib/cmake/fairtrain)

set(versioned include/fairtrain-${PROJECT_VERSION})
install(TARGETS fairtrain_shared EXPORT fairtrain-targets LIBRARY DESTINATION lib)
foreach(header ${plugin_headers})
  cmake_path(RELATIVE_PATH header BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE name)
  cmake_path(GET name PARENT_PATH folder)
  install(FILES "${header}" DESTINATION ${versioned}/${folder})
endforeach()
install(FILES "${plugin_stamp}" DESTINATION ${versioned})
install(DIRECTORY "${fmt_include}/fmt" DESTINATION ${versioned})
install(DIRECTORY examples DESTINATION share/fairtrain PATTERN build EXCLUDE)

# A LibTorch that shares its folder with the other libraries belongs to a package manager, as in a
# conda environment, and cannot be taken out of it.
set(stands_alone ON)
if(EXISTS "${LIBTORCH_LIB}/pkgconfig/sndfile.pc")
  set(stands_alone OFF)
endif()
option(FAIRTRAIN_BUNDLE "Install copies of LibTorch and the other libraries" ${stands_alone})

set(plugin_torch_include "${LIBTORCH_INCLUDE}")
set(plugin_torch_lib "${LIBTORCH_LIB}")
if(FAIRTRAIN_BUNDLE)
  set(plugin_torch_include "\${prefix}/lib/fairtrain/torch/include")
  set(plugin_torch_lib "\${prefix}/lib/fairtrain/torch/lib")
endif()
get_target_property(plugin_definitions LibTorch::LibTorch INTERFACE_COMPILE_DEFINITIONS)
configure_file(cmake/fairtrain-plugin.cmake.in fairtrain-plugin.cmake @ONLY)

if(NOT FAIRTRAIN_BUNDLE)
  set_target_properties(${programs} fairtrain fairtrain_shared PROPERTIES
    INSTALL_RPATH "$ORIGIN/../lib" INSTALL_RPATH_USE_LINK_PATH ON)
  return()
endif()

foreach(target ${programs} fairtrain fairtrain_shared)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../lib/fairtrain/torch/lib;$ORIGIN/../lib/fairtrain")
  # The old kind of search path also serves the libraries that those libraries need.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()

# The wheel leaves this component out.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME bundled)

# LibTorch opens some libraries only while it runs, so its folders are copied whole, in the layout
# that its own search paths expect.
install(DIRECTORY "${LIBTORCH_LIB}/" DESTINATION lib/fairtrain/torch/lib
  FILES_MATCHING PATTERN *.so* PATTERN libtorch_python* EXCLUDE PATTERN *_test.so EXCLUDE)
foreach(folder ATen c10 torch)
  install(DIRECTORY "${LIBTORCH_INCLUDE}/${folder}" DESTINATION lib/fairtrain/torch/include MESSAGE_NEVER)
endforeach()
if(LIBTORCH_CUDA AND EXISTS "${LIBTORCH_LIB}/../../nvidia")
  install(DIRECTORY "${LIBTORCH_LIB}/../../nvidia" DESTINATION lib/fairtrain
    FILES_MATCHING PATTERN *.so* PATTERN include EXCLUDE PATTERN __pycache__ EXCLUDE)
endif()
file(GLOB wheels "${LIBTORCH_LIB}/../../torch-*.dist-info" "${LIBTORCH_LIB}/../../nvidia_*.dist-info")
install(DIRECTORY ${wheels} DESTINATION share/doc/fairtrain/third_party
  FILES_MATCHING REGEX "/(LICENSE|License|NOTICE)[^/]*$")

# libcurl and OpenSSL stay the machine's own, for its certificates and security updates.
install(CODE "
  include(\"${PROJECT_SOURCE_DIR}/cmake/system_libraries.cmake\")
  find_system_libraries(\"${PROJECT_BINARY_DIR}\" libraries \"^lib(curl|crypto|ssl)[.]so\")
  file(INSTALL \${libraries} DESTINATION \"\${CMAKE_INSTALL_PREFIX}/lib/fairtrain\" FOLLOW_SYMLINK_CHAIN)
  install_licences(\"\${CMAKE_INSTALL_PREFIX}\" \${libraries})")
