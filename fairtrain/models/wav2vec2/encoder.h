#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/data/mask_spans.h"
#include "fairtrain/models/wav2vec2/architecture.h"
#include "fairtrain/models/wav2vec2/pretrained.h"

namespace fairtrain::models {

/// Everything that decides which tensors an encoder has.
struct EncoderShape {
  Family family = Family::kWav2Vec2;
  Architecture architecture;
  /// fairseq projects the features only if the widths differ; Hugging Face always does.
  bool projects_features = true;
  /// The shape of HuBERT's label embeddings, which fine-tuning carries along unused; or empty.
  std::vector<int64_t> label_embeddings;
};

/// How an encoder is trained. The defaults suit inference.
struct EncoderOptions {
  data::MaskOptions masks;
  double input_dropout = 0;
  nn::TransformerDropouts dropouts;
  double front_end_gradient_scale = 0;
  bool recompute_layers = false;
  bool fairseq_padding = false;

  static EncoderOptions declare(const config::Reader& reader);
};

/// From waveforms to contextual frames.
class Encoder {
 public:
  Encoder(const Scope& scope, const EncoderShape& shape, const EncoderOptions& options);

  Packed operator()(const Batch& batch, const Step& step) const;

  /// See Model::activation_bytes.
  ActivationBytes activation_bytes(const std::vector<int64_t>& lengths, int64_t longest) const;

 private:
  /// What the front end reads and keeps of each utterance.
  struct Extents {
    std::vector<int64_t> samples;
    std::vector<int64_t> frames;
  };

  Extents extents(const std::vector<int64_t>& lengths, int64_t longest) const;

  EncoderShape shape_;
  EncoderOptions options_;
  at::Tensor mask_embedding_;
  nn::FrontEnd front_end_;
  nn::LayerNorm feature_norm_;
  std::optional<nn::Linear> projection_;
  nn::Transformer transformer_;
};

}  // namespace fairtrain::models
