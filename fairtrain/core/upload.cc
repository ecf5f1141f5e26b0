#include "fairtrain/core/upload.h"

#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>

namespace fairtrain {

at::Tensor staging_tensor(at::IntArrayRef shape, at::ScalarType dtype, at::Device destination) {
  // Without the guard, pinning from a loader thread would open a context on GPU 0.
  const c10::DeviceGuard guard(destination);
  return at::empty(shape, at::TensorOptions(dtype).pinned_memory(destination.is_cuda()));
}

}  // namespace fairtrain
