#include "fairtrain/kernels/adam.h"
#include "fairtrain/kernels/bias_gelu.h"
#include "fairtrain/kernels/column_sums.h"
#include "fairtrain/kernels/ctc.h"
#include "fairtrain/kernels/dropout.h"
#include "fairtrain/kernels/first_convolution.h"
#include "fairtrain/kernels/gpu.h"
#include "fairtrain/kernels/lattice.h"
#include "fairtrain/kernels/norm_gelu.h"
#include "fairtrain/kernels/residual_norm.h"
#include "fairtrain/kernels/swoosh.h"

namespace fairtrain::kernels {
namespace {

/// A thread block holds this many teams of one warp, or else one team.
template <class Kernel>
constexpr int kTeamsPerBlock = Kernel::kThreads == kWarp ? 4 : 1;

template <class Kernel>
constexpr int kWarpsPerTeam = Kernel::kThreads / kWarp;

/// One GPU thread's view of its team; see parts.h.
template <class Kernel>
struct GpuTeam {
  __device__ int rank() const { return static_cast<int>(threadIdx.x); }
  __host__ __device__ static constexpr int size() { return Kernel::kThreads; }
  __device__ void sync() const { kWarpsPerTeam<Kernel> == 1 ? __syncwarp() : __syncthreads(); }

  __device__ float* scratch() const {
    __shared__ float shared[kTeamsPerBlock<Kernel>][Kernel::kScratch];
    return shared[threadIdx.y];
  }

  template <int kCount>
  __device__ void sum_each(float (&values)[kCount]) const {
#pragma unroll
    for (float& value : values) {
      for (int lanes = kWarp / 2; lanes > 0; lanes /= 2)
        value += __shfl_xor_sync(~0U, value, lanes);
    }
    if constexpr (kWarpsPerTeam < Kernel >> 1) {
      __shared__ float of_warps[kCount][kWarpsPerTeam<Kernel>];
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (rank() % kWarp == 0) of_warps[i][rank() / kWarp] = values[i];
      }
      sync();
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        values[i] = 0;
        for (const float part : of_warps[i]) values[i] += part;
      }
      sync();
    }
  }

  __device__ float sum(float value) const {
    float values[] = {value};
    sum_each(values);
    return values[0];
  }
};

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads* kTeamsPerBlock<Kernel>)
    run(const Kernel kernel, int64_t blocks) {
  GpuTeam<Kernel> team;
  const int64_t block = int64_t{blockIdx.x} * kTeamsPerBlock<Kernel> + threadIdx.y;
  if (block < blocks) kernel(team, block);
}

}  // namespace

template <class Kernel>
const char* launch_on_gpu(const Kernel& kernel, int gpu, void* stream) {
  // This file links a CUDA runtime of its own, which may not have seen LibTorch choose the device.
  cudaError_t status = cudaSetDevice(gpu);
  if (status == cudaSuccess) {
    const auto grid = static_cast<unsigned>(divide_up(kernel.blocks(), kTeamsPerBlock<Kernel>));
    const dim3 threads(Kernel::kThreads, kTeamsPerBlock<Kernel>);
    run<<<grid, threads, 0, static_cast<cudaStream_t>(stream)>>>(kernel, kernel.blocks());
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

int gpu_generation(int gpu) {
  int major = 0;
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu);
  return major;
}

#define FT_KERNEL(Kernel) template const char* launch_on_gpu(const Kernel&, int, void*)
#define FT_KERNEL_IN_EACH_PRECISION(Kernel) \
  FT_KERNEL(Kernel<float>);                 \
  FT_KERNEL(Kernel<c10::Half>);             \
  FT_KERNEL(Kernel<c10::BFloat16>)

FT_KERNEL_IN_EACH_PRECISION(AdamStep);
FT_KERNEL_IN_EACH_PRECISION(AddColumnSums);
FT_KERNEL_IN_EACH_PRECISION(AddDropped);
FT_KERNEL_IN_EACH_PRECISION(BiasGelu);
FT_KERNEL_IN_EACH_PRECISION(BiasGeluBackward);
FT_KERNEL_IN_EACH_PRECISION(NormGelu);
FT_KERNEL_IN_EACH_PRECISION(NormGeluBackward);
FT_KERNEL_IN_EACH_PRECISION(PartialColumnSums);
FT_KERNEL_IN_EACH_PRECISION(ResidualNorm);
FT_KERNEL_IN_EACH_PRECISION(ResidualNormBackward);
FT_KERNEL_IN_EACH_PRECISION(Swoosh);
FT_KERNEL_IN_EACH_PRECISION(WideResidualNorm);
FT_KERNEL_IN_EACH_PRECISION(WideResidualNormBackward);
FT_KERNEL_IN_EACH_PRECISION(WindowGelu);
FT_KERNEL(CtcGradient);
FT_KERNEL(CtcPaths);
FT_KERNEL(LatticeOccupancies);
FT_KERNEL(LatticePaths);

}  // namespace fairtrain::kernels
