#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/core/catalog.h"
#include "fairtrain/models/wav2vec2/convert/source.h"
#include "fairtrain/models/wav2vec2/encoder.h"

/// The options that wav2vec 2.0 and HuBERT pre-training share.
namespace fairtrain::wav2vec2 {

struct PreTrainingOptions {
  EncoderOptions encoder;
  int64_t final_width = 0;  ///< The width of predictions and targets; 0 for the transformer's.
  double logit_temperature = 0.1;
  bool gated_targets = false;

  static PreTrainingOptions declare(const config::Reader& reader);
};

/// An encoder at the root of the model, as in fairseq's pre-training checkpoints.
class PreTrainingModel : public Model, public AudioModel {
 public:
  AudioInput audio_input() const override;
  bool couples_utterances() const override { return encoder_.couples_utterances(); }
  OpUses tuned_ops() const override { return encoder_.tuned_ops(); }
  void describe(config::Value& config) const override;

  /// Allocates the weights, from `source` if there is one. A new run may start from a model that
  /// lacks the parts that only pre-training uses; those start at random. Throws UserError.
  void start(const std::optional<Pretrained>& source, const SourceOptions& options,
             const ModelContext& context);

 protected:
  PreTrainingModel(Runtime runtime, const ModelShape& shape, const PreTrainingOptions& options);

  /// Adds the projection of the encoder's output, to `sets` predictions. Call it last.
  void add_projection(int64_t sets);

  const Encoder& encoder() const { return encoder_; }
  int64_t final_width() const { return final_width_; }
  int64_t frames_in(const std::vector<int64_t>& lengths) const;

  /// The encoder's results for one part of a pass.
  struct Encoded {
    Packed features;             ///< Normalised, and not masked.
    at::Tensor feature_penalty;  ///< See Encoder::penalized_features.
    Packed outputs;
  };
  /// Runs the encoder once for all parts, on the first `frames[part][row]` frames of each row.
  std::vector<Encoded> encode(const Pass& pass, const std::vector<std::vector<int64_t>>& frames,
                              const std::vector<nn::Masks>& masks) const;

  at::Tensor predict(const at::Tensor& encoded) const { return projection_(encoded); }
  at::Tensor gate(const at::Tensor& targets) const;
  at::Tensor to_logits(const at::Tensor& similarities) const;

  /// Whether a new run may replace a stored tensor of another shape, rather than refuse it.
  virtual bool replaceable(std::string_view /*name*/) const { return false; }

 private:
  ModelShape shape_;
  PreTrainingOptions options_;
  int64_t final_width_;
  Encoder encoder_;
  std::vector<std::string> encoder_names_;
  std::optional<nn::Linear> gate_;
  nn::Linear projection_;
};

/// Adds the models `wav2vec2` and `hubert`.
void register_pre_training(Catalog& catalog);

}  // namespace fairtrain::wav2vec2
