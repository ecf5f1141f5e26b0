# Adds the CUDA half of fairtrain/kernels, where there is a compiler for it.

if(FAIRTRAIN_WITH_CUDA AND CUDAToolkit_NVCC_EXECUTABLE)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    # Code for sm_80 also runs on sm_86 and sm_89. Newer cards compile sm_90's PTX when they start.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
  if(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
  set(FAIRTRAIN_WITH_KERNELS ON)
  target_compile_definitions(LibTorch::LibTorch INTERFACE FAIRTRAIN_WITH_KERNELS)
  if(FAIRTRAIN_WERROR)
    add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
  endif()
endif()
