#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include "fairtrain/base/random.h"

namespace fairtrain {

struct WeightPlan;

/// Where a model computes, in which precision, and which of its weights train.
struct Runtime {
  at::Device device = at::kCPU;
  at::ScalarType dtype = at::kFloat;
  const WeightPlan* plan = nullptr;  ///< Read only while a model is constructed. May be null.

  at::TensorOptions options() const { return at::TensorOptions(device).dtype(dtype); }
};

/// An estimate of a training pass's memory.
struct ActivationBytes {
  int64_t as_configured;
  int64_t if_recomputing;  ///< With model.checkpoint_activations, or Step::recompute.

  ActivationBytes operator+(ActivationBytes more) const {
    return {as_configured + more.as_configured, if_recomputing + more.if_recomputing};
  }
  ActivationBytes operator+(int64_t bytes) const {
    return {as_configured + bytes, if_recomputing + bytes};
  }
};

/// Seeds the generator behind LibTorch's own random kernels, such as dropout.
void seed_device(at::Device device, RandomKey key);

/// Sets LibTorch up for work in which few shapes repeat. Call once, before any model runs.
void configure_libtorch();

}  // namespace fairtrain
