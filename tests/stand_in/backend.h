#pragma once

// What the stand-in device's own files share.

#include <cstdint>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include "tests/stand_in/device.h"

namespace fairtrain::stand_in {

using Tensors = std::vector<at::Tensor>;

/// What the content of an allocation depends on. A result takes the greatest of its inputs'.
enum class Origin { kUnwritten, kConstants, kWeights, kAudio };

/// One allocation on the device.
struct Allocation {
  void* memory;
  int64_t bytes;
  Origin origin = Origin::kUnwritten;
  bool holds_weights = false;  ///< Its origin stays kWeights, although the optimizer writes it.
};

// memory.cc
c10::Allocator* device_allocator();
c10::Allocator* pinned_allocator();
bool is_pinned(const at::Tensor& host);
Allocation& allocation_of(const at::Tensor& tensor);
/// The most bytes that were allocated at once since reset_peak().
int64_t peak_bytes();
void reset_peak();
/// A CPU tensor over the same memory.
at::Tensor host_alias(const at::Tensor& tensor);

// journal.cc
Arithmetic arithmetic();
/// Whether an op on these tensors is large enough for Arithmetic::kSkipped to leave it out.
bool is_skipped(const Tensors& tensors);
/// Also passes the origin of `read` on to `written`.
void record_launch(std::string op, const Tensors& read, const Tensors& written);
void record_wait(std::string cause);
int64_t launches_so_far();
/// Records a wait unless an earlier one has outlasted the first `launches` already.
void wait_for_launches(int64_t launches, std::string cause);

// streams.cc, operators.cc, flash_attention.cc and own_kernels.cc
void register_streams();
void register_operators();
void register_flash_attention();
void register_own_kernels();

}  // namespace fairtrain::stand_in
