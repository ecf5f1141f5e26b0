#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "fairtrain/core/model.h"
#include "fairtrain/models/wav2vec2/encoder.h"

namespace fairtrain::models {

/// How a CTC model is trained. The defaults suit inference.
struct CtcOptions {
  EncoderOptions encoder;
  double final_dropout = 0;
  int64_t frozen_updates = 0;

  static CtcOptions declare(const config::Reader& reader);
};

/// What a CTC model's weights were made for.
struct CtcShape {
  EncoderShape encoder;
  int64_t symbols = 0;
  int64_t sample_rate = 16000;
  bool normalize = false;
  /// The weights descend from a Hugging Face model, whose normalisation wins over a recipe's.
  bool from_hugging_face = false;
};

/// A wav2vec 2.0 or HuBERT encoder with a linear output layer. Its parameters are not yet
/// allocated.
class CtcModel : public Model, public FrameClassifier {
 public:
  static constexpr std::string_view kEncoderName = "w2v_encoder.w2v_model";
  static constexpr std::string_view kHeadName = "w2v_encoder.proj";

  CtcModel(Runtime runtime, const CtcShape& shape, const CtcOptions& options);

  Packed classify_frames(const Batch& batch, const Step& step) const override;
  AudioInput audio_input() const override;
  ActivationBytes activation_bytes(const std::vector<int64_t>& lengths,
                                   int64_t longest) const override;
  void describe(config::Value& config) const override;

  const CtcShape& shape() const { return shape_; }

 private:
  CtcShape shape_;
  double final_dropout_;
  Encoder encoder_;
  nn::Linear head_;
};

/// The `model._name` of a family's CTC model.
std::string ctc_model_name(Family family);

/// Where describe() records CtcShape::from_hugging_face.
inline constexpr std::string_view kFromHuggingFaceKey = "model.w2v_args.from_hugging_face";

}  // namespace fairtrain::models
