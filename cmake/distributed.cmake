# What single files of fairtrain/distributed need.

set(folder "${PROJECT_SOURCE_DIR}/fairtrain/distributed")
set(scope TARGET_DIRECTORY fairtrain_distributed)

target_link_libraries(fairtrain_distributed PRIVATE ${CMAKE_DL_LIBS})

if(FAIRTRAIN_WITH_CUDA)
  target_link_libraries(fairtrain_distributed PRIVATE LibTorch::CUDA)
  set_property(SOURCE "${folder}/backend/nccl.cc" ${scope} PROPERTY COMPILE_DEFINITIONS USE_C10D_NCCL)
endif()
