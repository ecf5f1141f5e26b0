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
  /// LoRA's updates, each with the first of the outputs that it is for.
  std::vector<std::pair<int64_t, LowRankUpdate>> updates;

  /// Without `bias_init` the layer has no bias.
  static Linear make(const Scope& scope, int64_t inputs, int64_t outputs, const Init& weight_init,
                     const std::optional<Init>& bias_init = Init::constant(0));

  /// A layer with PyTorch's default initialisation.
  static Linear plain(const Scope& scope, int64_t inputs, int64_t outputs);

  at::Tensor operator()(const at::Tensor& x) const;
  /// Lets `outputs` rows from `first` have an update, as the layer `scope`.
  void allow_update(const Scope& scope, int64_t inputs, int64_t outputs, int64_t first = 0);
  /// The weights in effect. Every use of the layer takes them from here or from factored().
  ops::Affine affine() const;
  /// The same with LoRA's updates apart, which is cheaper.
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
