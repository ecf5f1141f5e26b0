#pragma once

#include <cstdint>
#include <optional>

#include "fairtrain/core/parameters.h"
#include "fairtrain/core/pass.h"
#include "fairtrain/ops/affine.h"
#include "fairtrain/ops/dropout.h"
#include "fairtrain/ops/linear.h"

/// The small building blocks. All act on the last dimension.
namespace fairtrain::nn {

struct Linear {
  at::Tensor weight;  ///< [outputs, inputs]
  at::Tensor bias;    ///< May be undefined.
  /// LoRA's updates, each with the index of the first output that it changes.
  std::vector<std::pair<int64_t, LowRankUpdate>> updates;

  /// Without `bias_init` the layer has no bias.
  static Linear make(const Scope& scope, int64_t inputs, int64_t outputs, const Init& weight_init,
                     const std::optional<Init>& bias_init = Init::constant(0));

  /// A layer with PyTorch's default initialisation.
  static Linear plain(const Scope& scope, int64_t inputs, int64_t outputs);

  at::Tensor operator()(const at::Tensor& x) const;
  /// Adds LoRA's update of the `outputs` rows from `first`, if the run asks for one. `scope` is the
  /// name that those rows have in a checkpoint.
  void allow_update(const Scope& scope, int64_t inputs, int64_t outputs, int64_t first = 0);
  /// The weights in effect. Every use of the layer takes them from here or from factored().
  ops::Affine affine() const;
  /// The weights with LoRA's factors kept apart, which is cheaper than affine().
  ops::LinearWeights factored() const;
};

struct LayerNorm {
  at::Tensor gain;
  at::Tensor shift;

  static LayerNorm make(const Scope& scope, int64_t channels);

  at::Tensor operator()(const at::Tensor& x) const;
  ops::Affine affine() const { return {gain, shift}; }
};

enum class Activation { kGelu, kGeluTanh, kRelu, kTanh, kLinear, kSwish };

/// Overwrites `x` where no gradient is wanted, so pass only a tensor that nothing else reads.
at::Tensor activate(at::Tensor x, Activation activation);

/// Dropout, which does nothing outside training.
at::Tensor dropout(const at::Tensor& x, double probability, const ops::Noise& noise,
                   const Step& step);

/// Uniform within 1 / sqrt(inputs), as PyTorch initialises a layer.
Init fan_in_uniform(int64_t inputs);

Init xavier_uniform(int64_t inputs, int64_t outputs);

}  // namespace fairtrain::nn
