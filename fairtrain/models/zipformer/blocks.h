#pragma once

#include <string>

#include "fairtrain/core/parameters.h"
#include "fairtrain/core/pass.h"
#include "fairtrain/models/zipformer/regularisers.h"
#include "fairtrain/nn/layers.h"

namespace fairtrain::zipformer {

/// What every module of one pass is given.
struct Run {
  Step step;
  Regularisers chance;
  /// Padding reaches an utterance's last frames, as in icefall.
  bool reads_padding = false;
};

/// A scope's name, less the final dot.
inline std::string name_in(const Scope& scope) {
  return scope.prefix().substr(0, scope.prefix().size() - 1);
}

/// PyTorch's initial weights for a tensor [outputs, inputs, ...] and its bias. With a `scale`, the
/// weight is that many times as large and the bias is within a tenth of it.
nn::Linear make_weights(const Scope& scope, const std::vector<int64_t>& shape,
                        std::optional<double> scale = {}, bool has_bias = true);

/// A linear layer, or a convolution of one tap, on the last dimension.
at::Tensor project(const nn::Linear& layer, const at::Tensor& x);

/// Whether each of `frames` frames lies beyond its utterance's length, [utterances, frames].
/// Undefined if none does.
at::Tensor padding_of(const std::vector<int64_t>& lengths, int64_t frames, at::Device device);

/// Divides by the root mean square of the distance from a learned bias.
class BiasNorm {
 public:
  BiasNorm(const Scope& scope, int64_t channels);
  at::Tensor operator()(const at::Tensor& x, const Run& run) const;

 private:
  std::string name_;
  at::Tensor log_scale_;
  at::Tensor bias_;
};

/// Goes a learned part of the way from a module's input to its output.
class Bypass {
 public:
  Bypass(const Scope& scope, int64_t channels);
  /// An utterance whose `kept` is 0 keeps its input. It may be undefined.
  at::Tensor operator()(const at::Tensor& input, const at::Tensor& output, const Run& run,
                        const at::Tensor& kept = {}) const;

 private:
  std::string name_;
  at::Tensor scale_;
};

/// A learned mean of each `factor` frames. The last frame is repeated to fill the last group.
class Downsample {
 public:
  Downsample(const Scope& scope, int64_t factor);
  /// `x.values` is [utterances, frames, channels].
  Padded operator()(const Padded& x, const Run& run) const;

 private:
  int64_t factor_;
  at::Tensor bias_;
};

}  // namespace fairtrain::zipformer
