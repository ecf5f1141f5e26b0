// The stand-in device's memory, and the host's pinned memory.

#include <atomic>
#include <cstdlib>
#include <cstring>

#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>

#include "tests/stand_in/backend.h"

namespace fairtrain::stand_in {
namespace {

constexpr int64_t kCardBytes = 80 * (int64_t{1024} * 1024 * 1024);

std::atomic<int64_t> bytes_allocated = 0;
std::atomic<int64_t> most_bytes_allocated = 0;

class CardAllocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    // calloc leaves a large block's pages untouched.
    void* memory = std::calloc(std::max<size_t>(bytes, 1), 1);
    TORCH_CHECK_WITH(OutOfMemoryError, memory != nullptr, "no memory for ", bytes, " bytes");
    // All ones are a NaN in every floating-point type.
    if (arithmetic() == Arithmetic::kComputed) std::memset(memory, 0xFF, bytes);
    auto* allocation = new Allocation{.memory = memory, .bytes = static_cast<int64_t>(bytes)};
    most_bytes_allocated = std::max(peak_bytes(), bytes_allocated += allocation->bytes);
    return {memory, allocation, &release, kDevice};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex /*index*/) override {
    c10::CachingDeviceAllocator::DeviceStats stats;
    for (auto& pool : stats.allocated_bytes) pool.peak = peak_bytes();
    return stats;
  }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex /*index*/) override {
    return {kCardBytes - bytes_allocated, kCardBytes};
  }

  void resetPeakStats(c10::DeviceIndex /*index*/) override { reset_peak(); }

  // It caches nothing, and has one stream.
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {}

 private:
  static void release(void* context) {
    const std::unique_ptr<Allocation> allocation(static_cast<Allocation*>(context));
    bytes_allocated -= allocation->bytes;
    std::free(allocation->memory);
  }
};

/// Ordinary host memory. A tensor counts as pinned if it came from here.
class PinnedAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    return c10::GetDefaultCPUAllocator()->allocate(bytes);
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

// Neither allocator is ever destroyed, since tensors may outlive any object of ours.
c10::Allocator* device_allocator() {
  static auto* const allocator = new CardAllocator();
  return allocator;
}

c10::Allocator* pinned_allocator() {
  static auto* const allocator = new PinnedAllocator();
  return allocator;
}

bool is_pinned(const at::Tensor& host) { return host.storage().allocator() == pinned_allocator(); }

Allocation& allocation_of(const at::Tensor& tensor) {
  TORCH_CHECK(tensor.device() == kDevice, "the tensor is on ", tensor.device());
  return *static_cast<Allocation*>(tensor.storage().data_ptr().get_context());
}

int64_t peak_bytes() { return most_bytes_allocated; }

void reset_peak() { most_bytes_allocated = bytes_allocated.load(); }

at::Tensor host_alias(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  // It may be resized, as the output of an op such as mm_out. It then has memory of its own.
  c10::Storage storage(c10::Storage::use_byte_size_t(), tensor.storage().nbytes(),
                       c10::DataPtr(allocation_of(tensor).memory, at::kCPU),
                       c10::GetDefaultCPUAllocator(), /*resizable=*/true);
  at::Tensor alias = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
  alias.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                     tensor.storage_offset());
  return alias;
}

}  // namespace fairtrain::stand_in
