# How a folder becomes a target.

# fairtrain_layer(FOLDER [TORCH] [USES folders...] [LINKS libraries...])
# Makes the static library fairtrain_FOLDER from every .cc file under fairtrain/FOLDER.
function(fairtrain_layer folder)
  cmake_parse_arguments(arg "TORCH" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/fairtrain/${folder}/*.cc")
  add_library(fairtrain_${folder} STATIC ${sources})
  list(TRANSFORM arg_USES PREPEND fairtrain_)
  target_link_libraries(fairtrain_${folder} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
  if(arg_TORCH)
    fairtrain_use_torch(fairtrain_${folder})
  endif()
endfunction()

# Links LibTorch and shares the one precompiled header.
function(fairtrain_use_torch target)
  target_link_libraries(${target} PUBLIC LibTorch::LibTorch)
  target_precompile_headers(${target} REUSE_FROM fairtrain_precompiled)
endfunction()
