#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "fairtrain/capabilities/audio_model.h"
#include "fairtrain/core/batch.h"
#include "fairtrain/data/mask_spans.h"
#include "fairtrain/models/wav2vec2/architecture.h"
#include "fairtrain/models/wav2vec2/convert/pretrained.h"
#include "fairtrain/nn/encoder_training.h"
#include "fairtrain/nn/masking.h"

namespace fairtrain::wav2vec2 {

/// Everything that decides which tensors an encoder has.
struct EncoderShape {
  Variant variant = Variant::kWav2Vec2;
  Architecture architecture;
  /// fairseq projects the features only if the widths differ; Hugging Face always does.
  bool projects_features = true;
  /// The shape of HuBERT's label embeddings, which fine-tuning carries along unused; or empty.
  std::vector<int64_t> label_embeddings;
};

/// How an encoder is trained. The defaults suit inference.
struct EncoderOptions : nn::EncoderTraining {
  data::MaskOptions masks;
  bool fairseq_padding = false;

  static EncoderOptions declare(const config::Reader& reader, Stage stage);
};

/// From waveforms to contextual frames.
class Encoder {
 public:
  Encoder(const Scope& scope, const EncoderShape& shape, const EncoderOptions& options);

  /// Runs the whole encoder, with masking only in training. The front end takes the pass's parts
  /// one at a time, since it gains nothing by merging, and the transformer takes them all at once.
  Packed operator()(const Pass& pass, const nn::SpeechTransformer::Request& request = {}) const;
  /// The output of the first `depth` transformer layers, as at inference.
  Packed layer_output(const Batch& batch, int64_t depth) const;

  /// The number of frames in each row that are not padding, capped by `most` if that is given.
  std::vector<int64_t> frames_of(const Padded& audio, const std::vector<int64_t>& most = {}) const;
  /// The first `frames[i]` normalised features of each row, and in fp32 their mean square before
  /// the norm.
  std::pair<Packed, at::Tensor> penalized_features(const Padded& audio,
                                                   const std::vector<int64_t>& frames,
                                                   const Step& step) const;
  /// Draws a part's masks. `whole_frames` has a frame count for each row of `part.batch.whole()`.
  nn::Masks draw_masks(const Pass::Part& part, const std::vector<int64_t>& whole_frames) const;
  /// From the normalised features of all parts to the transformer's output. `masks` has an entry
  /// for each part, or none.
  Packed contextualize(Packed x, const std::vector<nn::Masks>& masks, const Pass& pass,
                       const nn::SpeechTransformer::Request& request = {}) const;

  /// See Model::activation_bytes.
  ActivationBytes activation_bytes(const std::vector<int64_t>& lengths, int64_t longest,
                                   Kernels kernels) const;
  OpUses tuned_ops() const;
  /// See Model::couples_utterances.
  bool couples_utterances() const { return shape_.architecture.transformer.has_batch_norm(); }

 private:
  /// What the front end reads and keeps of each utterance.
  struct Extents {
    std::vector<int64_t> samples;
    std::vector<int64_t> frames;
  };

  Extents extents(const std::vector<int64_t>& lengths, int64_t longest,
                  const std::vector<int64_t>& most = {}) const;
  /// The convolutions' first `frames[i]` outputs for each row.
  Packed convolve(const Padded& audio, const std::vector<int64_t>& frames, const Step& step) const;
  Packed normalize(const Packed& convolved) const;

  EncoderShape shape_;
  EncoderOptions options_;
  at::Tensor mask_embedding_;
  std::optional<FrontEnd> front_end_;  ///< None for a model of filter banks.
  std::optional<nn::LayerNorm> feature_norm_;
  std::optional<nn::Linear> projection_;
  nn::SpeechTransformer transformer_;
  LengthAdapter length_adapter_;
};

}  // namespace fairtrain::wav2vec2
