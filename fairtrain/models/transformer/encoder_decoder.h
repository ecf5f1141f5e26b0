#pragma once

#include "fairtrain/capabilities/sequence_generator.h"
#include "fairtrain/models/transformer/stacks.h"
#include "fairtrain/models/transformer/text_transformer.h"

namespace fairtrain::transformer {

/// fairseq's transformer, and BART.
class EncoderDecoder : public TextTransformer, public SequenceGenerator {
 public:
  EncoderDecoder(const Blueprint& blueprint, Runtime runtime);

  Packed encode(const Pass& pass) const { return encoder_(pass, packed_sources(pass)); }
  TokenPrediction predict_tokens(const Pass& pass) const override;

  int64_t longest_output() const override { return text_format().max_target_positions; }
  int64_t source_length(const Batch& batch) const override {
    return batch.stream(kSourceText).values.size(1);
  }
  std::unique_ptr<Decoding> begin_decoding(const Pass& pass, int64_t beam) const override;

  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override;
  OpUses tuned_ops() const override;

 private:
  nn::TokenStack encoder_;
  nn::TokenStack decoder_;
  at::Tensor output_;
};

}  // namespace fairtrain::transformer
