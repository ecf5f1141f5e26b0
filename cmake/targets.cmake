# How a folder becomes a target.

# fairtrain_layer(FOLDER [TORCH] [USES folders...] [LINKS libraries...])
# Makes a static library from every .cc file under fairtrain/FOLDER. Its name is fairtrain_ and the
# last part of FOLDER.
function(fairtrain_layer path)
  get_filename_component(folder ${path} NAME)
  cmake_parse_arguments(arg "TORCH" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/fairtrain/${path}/*.cc")
  add_library(fairtrain_${folder} STATIC ${sources})
  set_property(GLOBAL APPEND PROPERTY FAIRTRAIN_LAYERS fairtrain_${folder})
  list(TRANSFORM arg_USES PREPEND fairtrain_)
  target_link_libraries(fairtrain_${folder} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
  if(arg_TORCH)
    fairtrain_use_torch(fairtrain_${folder})
  endif()
endfunction()

# fairtrain_precompiled_header(NAME LINKS libraries... HEADERS headers...)
# Makes a target whose precompiled header others take with REUSE_FROM.
function(fairtrain_precompiled_header name)
  cmake_parse_arguments(arg "" "" "LINKS;HEADERS" ${ARGN})
  add_library(${name} OBJECT "${PROJECT_SOURCE_DIR}/cmake/precompiled.cc")
  target_link_libraries(${name} PUBLIC ${arg_LINKS})
  target_precompile_headers(${name} PRIVATE ${arg_HEADERS})
  # GCC never writes the same precompiled header twice, so ccache is given this to hash in its
  # place. It still sees the headers themselves, through each file that uses them.
  file(CONFIGURE OUTPUT CMakeFiles/${name}.dir/cmake_pch.hxx.gch.sum CONTENT "LibTorch")
endfunction()

# Links LibTorch and shares the library's precompiled header.
function(fairtrain_use_torch target)
  target_link_libraries(${target} PUBLIC LibTorch::LibTorch)
  target_precompile_headers(${target} REUSE_FROM fairtrain_precompiled)
endfunction()
