#pragma once

#include <string>

#include "fairtrain/models/transformer/shape.h"
#include "fairtrain/nn/layer_stack.h"

namespace fairtrain::transformer {

/// The first position's row in a table of positions. Rows 0 and 1 are fairseq's for padding.
inline constexpr int64_t kFirstPosition = 2;

/// An embedding's initial values, with a padding row of zeros.
Init embedding_init(const Shape& shape, int64_t width);

/// An encoder or a decoder: embeddings, positions and layers, on packed tokens.
class TokenStack {
 public:
  struct Options {
    const Shape& shape;
    bool decodes;
    int64_t symbols;
    at::Tensor shared_embedding;  ///< Undefined if it has one of its own.
  };

  /// Adds its tensors under `scope`, with fairseq's names.
  TokenStack(const Scope& scope, const Options& options);

  const at::Tensor& embedding() const { return embedding_; }

  /// Each token's last state. A decoder needs `source`, the encoder's output.
  Packed operator()(const Pass& pass, const Packed& tokens, const Packed* source = nullptr) const;
  /// A decoder's states for the tokens of the step that `cache` has begun.
  at::Tensor next_step(const at::Tensor& tokens, nn::AttentionCache& cache, const Step& step) const;

  ActivationBytes activation_bytes(const std::vector<int64_t>& lengths, Kernels kernels,
                                   const std::vector<int64_t>& source_lengths = {}) const;
  OpUses tuned_ops() const { return layers_.tuned_ops(); }

 private:
  /// `places` counts each token's place in its sequence from 0.
  at::Tensor embed(const at::Tensor& tokens, const std::vector<int64_t>& places) const;
  const nn::LayerNorm* closing_norm() const {
    return closing_norm_.gain.defined() ? &closing_norm_ : nullptr;
  }

  std::string name_;
  double scale_;
  double dropout_;
  at::Tensor embedding_;
  at::Tensor positions_;  ///< Learned or sinusoids; undefined if there are none.
  nn::LayerNorm embedding_norm_;
  nn::LayerStack layers_;
  nn::LayerNorm closing_norm_;
};

}  // namespace fairtrain::transformer
