#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "fairtrain/nn/layers.h"
#include "fairtrain/nn/layout.h"

namespace fairtrain::nn {

struct TransformerShape {
  int64_t layers;
  int64_t width;
  int64_t hidden_width;
  int64_t heads;
  Activation activation;
  bool norm_first;  ///< Large style: norms before each block, and one after the last layer.
  int64_t position_kernel;
  int64_t position_groups;
};

struct TransformerDropouts {
  double residual = 0;
  double attention = 0;
  double activation = 0;
  double layer = 0;
};

/// Self-attention and a feed-forward block, on packed frames.
class TransformerLayer {
 public:
  /// How the weights start: as BERT's, or as those of a layer that fairseq builds by itself.
  enum class InitStyle { kBert, kPlain };

  /// The rows between two layers.
  struct State {
    at::Tensor values;
    /// `values` after the next layer's first norm, if the layer before has computed that.
    at::Tensor normed;
  };

  /// With `recompute` the layer keeps only its input, and runs again in the backward pass.
  TransformerLayer(const Scope& scope, const TransformerShape& shape,
                   const TransformerDropouts& dropouts, InitStyle style, bool recompute);

  /// `noise` is for the rows of `boundaries`, and for this layer alone. Given the norm that comes
  /// `next`, a layer with its norms first may apply it in the same pass as its last residual sum.
  State operator()(const State& x, const ops::Boundaries& boundaries, const ops::Noise& noise,
                   const Step& step, const LayerNorm* next = nullptr) const;

  const LayerNorm& first_norm() const { return attention_norm_; }

  bool recomputes() const { return recompute_; }

  /// An estimate of what the layer keeps of utterances of so many frames: all its activations, or
  /// when recomputing only its input.
  ActivationBytes kept_bytes(const std::vector<int64_t>& frames, Kernels kernels) const;
  OpUses tuned_ops() const;

 private:
  /// What all parts of one run through the layer take.
  struct Run {
    ops::Boundaries boundaries;
    ops::Noise noise;
    bool training;
    Kernels kernels;

    ops::Dropout dropout(double probability, std::string_view name) const {
      return {training ? probability : 0, noise.child(name)};
    }
  };

  State with_norms_first(const State& x, const Run& run, const LayerNorm* next) const;
  at::Tensor with_norms_last(const at::Tensor& x, const Run& run) const;
  ops::Branch attend(const at::Tensor& x, const Run& run) const;
  ops::Branch expand(const at::Tensor& x, const Run& run) const;
  std::vector<at::Tensor> weights() const;

  TransformerShape shape_;
  TransformerDropouts dropouts_;
  bool recompute_;
  Linear keys_values_queries_;
  Linear attention_output_;
  LayerNorm attention_norm_;
  Linear expand_;
  Linear contract_;
  LayerNorm feed_forward_norm_;
};

}  // namespace fairtrain::nn
