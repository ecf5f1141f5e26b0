#pragma once

#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/models/transformer/stacks.h"
#include "fairtrain/models/transformer/text_transformer.h"

namespace fairtrain::transformer {

/// An encoder with a head for masked tokens, and perhaps one for classes. A classifier keeps the
/// head for masked tokens, but does not train it.
class Roberta : public TextTransformer, public SentenceClassifier {
 public:
  Roberta(const Blueprint& blueprint, Runtime runtime);

  TokenPrediction predict_tokens(const Pass& pass) const override;

  int64_t classes() const override { return blueprint().head ? blueprint().head->classes : 0; }
  bool is_regression() const override { return blueprint().head && blueprint().head->regression; }
  at::Tensor classify(const Pass& pass) const override;

  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override;
  OpUses tuned_ops() const override { return encoder_.tuned_ops(); }

 private:
  nn::TokenStack encoder_;
  nn::Linear token_output_;
  nn::Linear token_dense_;
  nn::LayerNorm token_norm_;
  nn::Linear class_dense_;
  nn::Linear class_output_;
};

}  // namespace fairtrain::transformer
