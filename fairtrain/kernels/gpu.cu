#include <cub/block/block_reduce.cuh>

#include "fairtrain/kernels/adam.h"
#include "fairtrain/kernels/bias_gelu.h"
#include "fairtrain/kernels/ctc.h"
#include "fairtrain/kernels/gpu.h"
#include "fairtrain/kernels/layer_norm.h"
#include "fairtrain/kernels/window_gelu.h"

namespace fairtrain::kernels {
namespace {

/// A row of 1024 elements gives each thread one pack.
constexpr int kThreads = 128;

struct BlockTeam {
  __device__ int rank() const { return static_cast<int>(threadIdx.x); }
  __device__ int size() const { return kThreads; }
  __device__ void sync() const { __syncthreads(); }

  __device__ float sum(float value) const {
    using Reduce = cub::BlockReduce<float, kThreads>;
    __shared__ Reduce::TempStorage storage;
    __shared__ float total;
    const float in_first_thread = Reduce(storage).Sum(value);
    if (threadIdx.x == 0) total = in_first_thread;
    __syncthreads();
    const float result = total;
    __syncthreads();
    return result;
  }
};

template <class Kernel>
__global__ void __launch_bounds__(kThreads) run(const Kernel kernel) {
  BlockTeam team;
  kernel(team, blockIdx.x);
}

}  // namespace

template <class Kernel>
const char* launch_on_gpu(const Kernel& kernel, int gpu, void* stream) {
  // This file links a CUDA runtime of its own, which may not have seen LibTorch choose the device.
  cudaError_t status = cudaSetDevice(gpu);
  if (status == cudaSuccess) {
    const auto blocks = static_cast<unsigned>(kernel.blocks());
    run<<<blocks, kThreads, 0, static_cast<cudaStream_t>(stream)>>>(kernel);
    status = cudaGetLastError();
  }
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

bool gpu_has_code(int gpu) {
  cudaFuncAttributes attributes;
  const bool found = cudaSetDevice(gpu) == cudaSuccess &&
                     cudaFuncGetAttributes(&attributes, run<CtcPaths>) == cudaSuccess;
  cudaGetLastError();
  return found;
}

#define FT_KERNEL(Kernel) template const char* launch_on_gpu(const Kernel&, int, void*)
#define FT_KERNEL_IN_EACH_PRECISION(Kernel) \
  FT_KERNEL(Kernel<float>);                 \
  FT_KERNEL(Kernel<c10::Half>);             \
  FT_KERNEL(Kernel<c10::BFloat16>)

FT_KERNEL_IN_EACH_PRECISION(AdamStep);
FT_KERNEL_IN_EACH_PRECISION(BiasGelu);
FT_KERNEL_IN_EACH_PRECISION(BiasGeluBackward);
FT_KERNEL_IN_EACH_PRECISION(NormGelu);
FT_KERNEL_IN_EACH_PRECISION(ResidualNorm);
FT_KERNEL_IN_EACH_PRECISION(ResidualNormBackward);
FT_KERNEL_IN_EACH_PRECISION(WindowGelu);
FT_KERNEL(CtcGradient);
FT_KERNEL(CtcPaths);

}  // namespace fairtrain::kernels
