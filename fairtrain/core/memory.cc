#include "fairtrain/core/memory.h"

#include <atomic>
#include <cstdlib>
#include <limits>
#include <new>

#include <ATen/Context.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <c10/util/ScopeExit.h>
#include <malloc.h>
#include <sys/mman.h>

#include "fairtrain/base/machine.h"

namespace fairtrain {
namespace {

constexpr int64_t kNoCeiling = std::numeric_limits<int64_t>::max();

std::atomic<int64_t> bytes_held{0};
std::atomic<int64_t> most_bytes_held{0};
thread_local int64_t ceiling = kNoCeiling;

/// Allocates host memory; null if none is left. A pass takes fresh pages from the kernel for most
/// of its tensors, and faulting them in 4 KiB at a time costs more than most pointwise work. So
/// large ones ask for huge pages.
void* allocate_block(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20U;
  const bool large = bytes >= 2 * kHugePage;
  void* block = nullptr;
  if (posix_memalign(&block, large ? kHugePage : c10::gAlignment, bytes) != 0) return nullptr;
  if (large) madvise(block, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return block;
}

/// Counts the host's tensors. Linux answers an allocation beyond its means by killing the process
/// later; a ceiling turns that into an error from which training can recover.
class CountingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* block = nullptr;
    if (bytes > 0) {
      const bool allowed = bytes_held + static_cast<int64_t>(bytes) <= ceiling;
      if (allowed) block = allocate_block(bytes);
      TORCH_CHECK_WITH(OutOfMemoryError, block != nullptr, "out of memory for a tensor of ", bytes,
                       " bytes");
      const int64_t held = bytes_held += static_cast<int64_t>(malloc_usable_size(block));
      int64_t most = most_bytes_held;
      while (held > most && !most_bytes_held.compare_exchange_weak(most, held)) {
      }
    }
    return {block, block, &release, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static void release(void* block) {
    bytes_held -= static_cast<int64_t>(malloc_usable_size(block));
    std::free(block);
  }
};

class HostMemory final : public Memory {
 public:
  HostMemory() { install_host_allocator(); }

  int64_t free_bytes() const override { return free_host_bytes(); }
  int64_t peak_bytes() const override { return most_bytes_held; }
  void release_cache() override { malloc_trim(0); }

  /// The host may also hold a checkpoint that is being written, so only what a pass adds is
  /// limited.
  void set_limit(int64_t /*total*/, int64_t per_pass) override { per_pass_ = per_pass; }

  void run_limited(const std::function<void()>& pass) override {
    ceiling = bytes_held + per_pass_;
    const auto lift = c10::make_scope_exit([] { ceiling = kNoCeiling; });
    try {
      pass();
    } catch (const std::exception& error) {
      // This message is all that oneDNN says when it has no memory for the code that it generates.
      // It never recovers, so LibTorch's own kernels take over.
      if (std::string_view(error.what()) != "could not create a primitive") throw;
      at::globalContext().setUserEnabledMkldnn(false);
      throw std::bad_alloc();
    }
  }

 private:
  int64_t per_pass_ = 0;
};

}  // namespace

void install_host_allocator() {
  // Never destroyed: tensors may outlive any object of ours.
  static auto* const allocator = new CountingAllocator();
  c10::SetCPUAllocator(allocator, /*priority=*/1);
}

std::unique_ptr<Memory> make_host_memory() { return std::make_unique<HostMemory>(); }

bool is_out_of_memory(const std::exception& error) {
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
}

}  // namespace fairtrain
