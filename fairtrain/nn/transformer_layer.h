#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "fairtrain/nn/blocks.h"
#include "fairtrain/nn/layout.h"

namespace fairtrain::nn {

/// Self-attention, cross-attention if the shape has a source, and a feed-forward block; or the
/// blocks of the shape's variant.
class TransformerLayer {
 public:
  /// The rows between two layers.
  struct State {
    at::Tensor values;
    /// `values` after the next layer's first norm, if the layer before has computed that.
    at::Tensor normed;
  };

  /// With `recompute` the layer keeps only its inputs, and runs again in the backward pass.
  TransformerLayer(const Scope& scope, const LayerShape& shape, const TransformerDropouts& dropouts,
                   InitStyle style, bool recompute);

  /// Given the norm that comes `next`, a pre-norm layer may fuse it with its last residual sum.
  State operator()(const State& x, const LayerContext& context, const Step& step,
                   const LayerNorm* next = nullptr) const;

  /// Whether a backward pass reaches this layer.
  bool has_gradients() const { return has_gradients_; }
  const LayerNorm& first_norm() const { return blocks_.front()->norm; }

  /// An estimate of the bytes that the layer keeps for the backward pass, for sequences of these
  /// lengths: all its activations, or when recomputing only its input.
  ActivationBytes kept_bytes(const std::vector<int64_t>& lengths, Kernels kernels,
                             const std::vector<int64_t>& source_lengths = {}) const;
  OpUses tuned_ops() const;

 private:
  void add_conformer_blocks(const Scope& scope, InitStyle style);
  /// What kept_bytes() counts for each row beyond a plain layer's, in elements.
  int64_t kept_by_variant() const;
  State with_norms_first(State x, const BlockRun& run, const LayerNorm* next) const;
  at::Tensor with_norms_last(at::Tensor x, const BlockRun& run) const;
  at::Tensor recomputed(const at::Tensor& x, BlockRun run) const;

  LayerShape shape_;
  TransformerDropouts dropouts_;
  bool recompute_;
  std::vector<std::unique_ptr<Block>> blocks_;
  std::optional<LayerNorm> closing_;  ///< A Conformer layer's last step.
  std::vector<at::Tensor> trained_weights_;
  bool has_gradients_;
};

}  // namespace fairtrain::nn
