#pragma once

#include <string>
#include <string_view>

/// LibTorch's process-wide facts and settings, for code that should compile without its headers.
namespace fairtrain::distributed {

std::string libtorch_version();

/// The CUDA that LibTorch was built for, such as 13000, or 0.
int libtorch_cuda_version();

/// LibTorch's nvcc architecture flags, or empty. May start CUDA.
std::string libtorch_architectures();

/// The version of the NCCL that is loaded, or empty.
std::string nccl_version();

/// Whether fairtrain was built with its NCCL code.
bool built_with_nccl();

/// Throws RunError if that code was built with an older nccl.h than LibTorch was.
void require_matching_nccl_header();

/// Turns LibTorch's own log off, unless TORCH_CPP_LOG_LEVEL asks for it. When one rank fails, the
/// others would fill the screen with stack traces of the consequences.
void quiet_libtorch();

/// Caps the threads of tensor operations, unless OMP_NUM_THREADS sets them.
void limit_threads(int most);

/// How select_gpu's error begins, and its remedy.
inline constexpr std::string_view kUnusableGpu = "cannot use GPU ";
inline constexpr std::string_view kUnusableGpuFix =
    "see what nvidia-smi says: another program may fill the card, or hold it in exclusive mode";

/// Makes a GPU the calling thread's current device. Throws RunError if it cannot compute.
void select_gpu(int index);

}  // namespace fairtrain::distributed
