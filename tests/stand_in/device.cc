#include "tests/stand_in/device.h"

#include <cstdlib>

#include "tests/stand_in/backend.h"

namespace fairtrain::stand_in {

void install() {
  // Where there is a GPU, LibTorch takes pinned memory from CUDA and not from this device.
  setenv("CUDA_VISIBLE_DEVICES", "", /*replace=*/1);
  c10::register_privateuse1_backend("stand_in");
  c10::SetAllocator(kDevice.type(), device_allocator());
  register_streams();
  register_flash_attention();
  register_operators();
  register_own_kernels();
}

void mark_as_weights(const at::Tensor& tensor) {
  Allocation& allocation = allocation_of(tensor);
  allocation.origin = Origin::kWeights;
  allocation.holds_weights = true;
}

}  // namespace fairtrain::stand_in
