#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include <ATen/core/Tensor.h>

#include "fairtrain/base/random.h"

namespace fairtrain {

/// Whether a GPU runs LibTorch's kernels alone, or ours where there is one.
enum class Kernels { kReference, kFused };

/// Where a model computes, in which precision, and with which kernels.
struct Runtime {
  at::Device device = at::kCPU;
  at::ScalarType dtype = at::kFloat;
  Kernels kernels = Kernels::kReference;

  at::TensorOptions options() const { return at::TensorOptions(device).dtype(dtype); }
};

/// What one forward pass knows of the run.
struct Step {
  bool training = false;
  int64_t update = 0;  ///< The updates made before this one.
  /// The source of masks and layer drop. It follows from the seed, the update and the microbatch's
  /// place in the update, and never from the rank.
  RandomKey key{0};
  /// The source of dropout, which also differs between the pieces of a split microbatch.
  RandomKey noise{0};
  /// Memory is short: activations are computed again in the backward pass instead of being kept.
  bool recompute = false;
  /// Set only while looking for where numbers stop being finite.
  std::function<void(std::string_view layer, const at::Tensor& output)> inspector;

  void inspect(std::string_view layer, const at::Tensor& output) const {
    if (inspector) inspector(layer, output);
  }
};

/// An estimate of a training pass's memory.
struct ActivationBytes {
  int64_t as_configured;
  int64_t if_recomputing;  ///< With model.checkpoint_activations, or Step::recompute.

  ActivationBytes operator+(int64_t bytes) const {
    return {as_configured + bytes, if_recomputing + bytes};
  }
};

/// Seeds the generator behind LibTorch's own random kernels, such as dropout.
void seed_device(at::Device device, RandomKey key);

/// Sets LibTorch up for work in which few shapes repeat. Call once, before any model runs.
void configure_libtorch();

}  // namespace fairtrain
