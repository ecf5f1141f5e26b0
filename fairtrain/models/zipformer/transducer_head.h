#pragma once

#include "fairtrain/models/zipformer/blocks.h"
#include "fairtrain/models/zipformer/shape.h"

namespace fairtrain::zipformer {

/// The decoder, which sees the last few tokens, the joiner, and the simple loss's projections.
class TransducerHead {
 public:
  TransducerHead(const Scope& root, const Shape& shape, int64_t symbols);

  /// The decoder's output before each token and after the last, [utterances, longest + 1, width].
  at::Tensor decode(const Padded& targets, const Run& run) const;
  /// The decoder's output after each history of [rows, context], in which -1 is no token: [rows,
  /// width].
  at::Tensor decode_histories(const at::Tensor& histories) const;

  /// The two sets of logits whose sum stands in for the joiner.
  at::Tensor simple_acoustic(const at::Tensor& encoded) const {
    return project(simple_acoustic_, encoded);
  }
  at::Tensor simple_language(const at::Tensor& decoded) const {
    return project(simple_language_, decoded);
  }

  /// The joiner's two inputs, and its logits for them. They may broadcast.
  at::Tensor acoustic(const at::Tensor& encoded) const { return project(acoustic_, encoded); }
  at::Tensor language(const at::Tensor& decoded) const { return project(language_, decoded); }
  at::Tensor join(const at::Tensor& acoustic, const at::Tensor& language) const {
    return project(output_, acoustic.add(language).tanh());
  }

 private:
  /// From embeddings [rows, tokens, width] to an output for each stretch of `context_` of them.
  at::Tensor mix(const at::Tensor& embeddings, const Run& run) const;

  int64_t context_;
  at::Tensor embeddings_;
  at::Tensor mixer_;  ///< Undefined for a context of 1.
  nn::Linear acoustic_;
  nn::Linear language_;
  nn::Linear output_;
  nn::Linear simple_acoustic_;
  nn::Linear simple_language_;
};

}  // namespace fairtrain::zipformer
