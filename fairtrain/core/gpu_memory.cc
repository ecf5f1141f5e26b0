#include <algorithm>

#include <ATen/Context.h>
#include <c10/core/CachingDeviceAllocator.h>

#include "fairtrain/core/memory.h"

#ifdef FAIRTRAIN_WITH_CUDA
#include <c10/cuda/CUDACachingAllocator.h>
#endif

namespace fairtrain {
namespace {

/// LibTorch's caching allocator, which reports running out by itself.
class GpuMemory final : public Memory {
 public:
  explicit GpuMemory(c10::Device device) : index_(device.index()) {
    at::globalContext().lazyInitDevice(device.type());
    allocator_ = c10::getDeviceAllocator(device.type());
    card_bytes_ = allocator_->getMemoryInfo(index_).second;
  }

  int64_t free_bytes() const override { return allocator_->getMemoryInfo(index_).first; }
  int64_t peak_bytes() const override { return tensor_bytes().peak; }

  /// Needs the CUDA toolkit at build time. Without it only the card's own size is a cap.
  void cap_growth([[maybe_unused]] std::optional<int64_t> bytes) override {
#ifdef FAIRTRAIN_WITH_CUDA
    const double share =
        bytes ? static_cast<double>(tensor_bytes().current + *bytes) / card_bytes_ : 1.0;
    c10::cuda::CUDACachingAllocator::setMemoryFraction(std::clamp(share, 0.0, 1.0), index_);
#endif
  }

  void release_cache() override { allocator_->emptyCache(); }

 private:
  c10::CachingAllocator::Stat tensor_bytes() const {
    const auto all = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    return allocator_->getDeviceStats(index_).allocated_bytes[all];
  }

  c10::DeviceIndex index_;
  c10::DeviceAllocator* allocator_;
  size_t card_bytes_;
};

}  // namespace

std::unique_ptr<Memory> make_gpu_memory(c10::Device device) {
  return std::make_unique<GpuMemory>(device);
}

}  // namespace fairtrain
