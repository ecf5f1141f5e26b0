#include "fairtrain/core/upload.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/DeviceGuard.h>

namespace fairtrain {

at::Tensor staging_tensor(at::IntArrayRef shape, at::ScalarType dtype, at::Device destination) {
  if (destination.is_cpu()) {
    // Batches read ahead are no part of a pass, so they must not count against its memory.
    return at::detail::empty_generic(shape, c10::GetDefaultCPUAllocator(),
                                     c10::DispatchKeySet(c10::DispatchKey::CPU), dtype,
                                     std::nullopt);
  }
  // Without the guard, pinning from a loader thread would open a context on GPU 0.
  const c10::DeviceGuard guard(destination);
  return at::empty(shape, at::TensorOptions(dtype).pinned_memory(true));
}

}  // namespace fairtrain
