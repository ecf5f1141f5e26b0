#pragma once

#include <array>

#include "fairtrain/models/zipformer/attention.h"
#include "fairtrain/models/zipformer/convolution.h"

namespace fairtrain::zipformer {

class FeedForward {
 public:
  /// `balancer` edits the output's gradient, and may be null.
  FeedForward(const Scope& scope, int64_t width, int64_t hidden_width, const Balancer* balancer);
  at::Tensor operator()(const at::Tensor& x, const Run& run) const;

  /// The hidden widths of a layer's three feed-forward modules.
  static std::array<int64_t, 3> hidden_widths(const StackShape& shape) {
    return {3 * shape.feedforward_width / 4, shape.feedforward_width,
            5 * shape.feedforward_width / 4};
  }

 private:
  std::string name_;
  nn::Linear in_;
  nn::Linear out_;
  const Balancer* balancer_;
};

class Layer {
 public:
  Layer(const Scope& scope, const Shape& shape, int64_t stack, int64_t index);

  /// On [utterances, frames, width]. `memory` is null except in a stream.
  at::Tensor operator()(const at::Tensor& input, const StackFrames& frames, const Run& run,
                        LayerMemory* memory) const;

  const std::vector<at::Tensor>& weights() const { return weights_; }

 private:
  Layer(const Scope& scope, const Shape& shape, const StackShape& own, Ramp skip);

  std::string name_;
  Ramp skip_;
  at::Tensor unused_;  ///< icefall stores and counts it, and never reads it.
  Bypass bypass_;
  Bypass middle_bypass_;
  AttentionWeights attention_weights_;
  std::array<SelfAttention, 2> attentions_;
  std::array<FeedForward, 3> feed_forwards_;
  NonlinearAttention nonlinear_attention_;
  std::array<Convolution, 2> convolutions_;
  BiasNorm norm_;
  std::vector<at::Tensor> weights_;
};

}  // namespace fairtrain::zipformer
