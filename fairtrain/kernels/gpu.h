#pragma once

/// What gpu.cu defines, for each kernel that it lists.
namespace fairtrain::kernels {

/// Queues the kernel on a cudaStream_t. Returns CUDA's message if that failed, and else null.
template <class Kernel>
const char* launch_on_gpu(const Kernel& kernel, int gpu, void* stream);

/// Whether this build holds code that the card can run.
bool gpu_has_code(int gpu);

/// The major number of the card's compute capability: 9 for Hopper.
int gpu_generation(int gpu);

}  // namespace fairtrain::kernels
