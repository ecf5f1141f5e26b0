#pragma once

#include <string>

#include "fairtrain/capabilities/sequence_generator.h"
#include "fairtrain/nn/layer_stack.h"

namespace fairtrain::nn {

/// The first position's row in a table of positions. Rows 0 and 1 are fairseq's for padding.
inline constexpr int64_t kFirstPosition = 2;

/// An embedding's initial values: normal, with a padding row of zeros.
Init embedding_init(double deviation);

/// An encoder or a decoder: embeddings, positions and layers, on packed tokens.
class TokenStack {
 public:
  enum class Positions { kNone, kSinusoids, kLearned };

  struct Options {
    /// The label is set here. A stack with cross-attention is a decoder.
    LayerStack::Options layers;
    int64_t symbols = 0;
    Init embedding_init;
    at::Tensor shared_embedding;    ///< Undefined if it has one of its own.
    bool scales_embedding = false;  ///< By the square root of the width.
    bool normalizes_embedding = false;
    Positions positions = Positions::kSinusoids;
    Init position_init;
    int64_t max_positions = 0;
    bool ends_in_norm = false;
  };

  /// Adds its tensors under `scope`, with fairseq's names.
  TokenStack(const Scope& scope, const Options& options);

  const at::Tensor& embedding() const { return embedding_; }

  /// Each token's last state. A decoder needs `source`, the encoder's output.
  Packed operator()(const Pass& pass, const Packed& tokens, const Packed* source = nullptr) const;
  /// A decoder's state before each token of the pass's kTarget, given all the tokens before it.
  at::Tensor follow_targets(const Pass& pass, const Packed& source) const;

  /// A decoder that generates, with `output` as the weight of its output layer. This stack must
  /// outlive it.
  std::unique_ptr<Decoding> begin_decoding(Packed source, const at::Tensor& output, int64_t beam,
                                           const Step& step) const;

  /// A decoder's states for the tokens of the step that `cache` has begun.
  at::Tensor next_step(const at::Tensor& tokens, AttentionCache& cache, const Step& step) const;

  ActivationBytes activation_bytes(const std::vector<int64_t>& lengths, Kernels kernels,
                                   const std::vector<int64_t>& source_lengths = {}) const;
  OpUses tuned_ops() const { return layers_.tuned_ops(); }

 private:
  /// `places` counts each token's place in its sequence from 0.
  at::Tensor embed(const at::Tensor& tokens, const std::vector<int64_t>& places) const;
  const LayerNorm* closing_norm() const {
    return closing_norm_.gain.defined() ? &closing_norm_ : nullptr;
  }

  std::string name_;
  double scale_;
  double dropout_;
  at::Tensor embedding_;
  at::Tensor positions_;  ///< Learned or sinusoids; undefined if there are none.
  LayerNorm embedding_norm_;
  LayerStack layers_;
  LayerNorm closing_norm_;
};

}  // namespace fairtrain::nn
