#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>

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

  /// Until it is lifted with nothing, the calling thread's work may add at most `bytes` to what
  /// tensors take now, and fails as out of memory beyond that.
  virtual void cap_growth(std::optional<int64_t> bytes) = 0;

  /// Hands cached blocks back, after running out.
  virtual void release_cache() = 0;
};

/// For the CPU this starts counting tensors, so call it before making them.
std::unique_ptr<Memory> make_host_memory();
std::unique_ptr<Memory> make_gpu_memory(c10::Device device);

inline std::unique_ptr<Memory> memory_of(c10::Device device) {
  return device.is_cpu() ? make_host_memory() : make_gpu_memory(device);
}

bool is_out_of_memory(const std::exception& error);

}  // namespace fairtrain
