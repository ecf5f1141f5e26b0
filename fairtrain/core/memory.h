#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>

#include <c10/core/Device.h>

namespace fairtrain {

/// The memory that holds a device's tensors.
class Memory {
 public:
  virtual ~Memory() = default;

  /// The bytes that the device has free, for all the processes that share it.
  virtual int64_t free_bytes() const = 0;

  /// The most that this process's tensors have taken at once.
  virtual int64_t peak_bytes() const = 0;

  /// Tensors may take `total` bytes, of which one pass may take `per_pass`.
  virtual void set_limit(int64_t total, int64_t per_pass) = 0;

  /// Runs a pass on the calling thread. It fails as out of memory where it would exceed the limit.
  virtual void run_limited(const std::function<void()>& pass) = 0;

  /// Frees the allocator's cached blocks, after an out-of-memory error.
  virtual void release_cache() = 0;
};

/// From now on the host's tensors are counted, and large ones get huge pages.
void install_host_allocator();

/// For the CPU this starts counting tensors, so call it before making them.
std::unique_ptr<Memory> make_host_memory();
std::unique_ptr<Memory> make_gpu_memory(c10::Device device);

inline std::unique_ptr<Memory> memory_of(c10::Device device) {
  return device.is_cpu() ? make_host_memory() : make_gpu_memory(device);
}

bool is_out_of_memory(const std::exception& error);

}  // namespace fairtrain
