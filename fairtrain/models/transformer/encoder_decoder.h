#pragma once

#include "fairtrain/capabilities/sequence_generator.h"
#include "fairtrain/models/transformer/text_transformer.h"
#include "fairtrain/models/transformer/token_stack.h"

namespace fairtrain::transformer {

/// fairseq's transformer, and BART.
class EncoderDecoder : public TextTransformer, public SequenceGenerator {
 public:
  EncoderDecoder(const Blueprint& blueprint, Runtime runtime);

  Packed encode(const Pass& pass) const { return encoder_(pass, packed_sources(pass)); }
  TokenPrediction predict_tokens(const Pass& pass) const override;

  int64_t longest_output() const override { return text_format().max_target_positions; }
  std::unique_ptr<Decoding> begin_decoding(const Pass& pass, int64_t beam) const override;

  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override;
  OpUses tuned_ops() const override;

 private:
  TokenStack encoder_;
  TokenStack decoder_;
  at::Tensor output_;
};

}  // namespace fairtrain::transformer
