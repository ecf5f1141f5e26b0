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
  explicit GpuMemory(c10::Device device) : device_(device) {
    at::globalContext().lazyInitDevice(device.type());
    allocator_ = c10::getDeviceAllocator(device.type());
  }

  int64_t free_bytes() const override { return allocator_->getMemoryInfo(device_.index()).first; }
  void release_cache() override { allocator_->emptyCache(); }

  int64_t peak_bytes() const override {
    const auto all = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    return allocator_->getDeviceStats(device_.index()).allocated_bytes[all].peak;
  }

  /// Needs the CUDA toolkit at build time. Without it, only the card's own size is enforced.
  void set_limit([[maybe_unused]] int64_t total, int64_t /*per_pass*/) override {
#ifdef FAIRTRAIN_WITH_CUDA
    if (!device_.is_cuda()) return;
    const double share =
        static_cast<double>(total) / allocator_->getMemoryInfo(device_.index()).second;
    c10::cuda::CUDACachingAllocator::setMemoryFraction(std::min(share, 1.0), device_.index());
#endif
  }

  void run_limited(const std::function<void()>& pass) override { pass(); }

 private:
  c10::Device device_;
  c10::DeviceAllocator* allocator_;
};

}  // namespace

std::unique_ptr<Memory> make_gpu_memory(c10::Device device) {
  return std::make_unique<GpuMemory>(device);
}

}  // namespace fairtrain
