#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "fairtrain/core/model.h"
#include "fairtrain/models/wav2vec2/model_shape.h"

namespace fairtrain::wav2vec2 {

/// How a CTC model is trained. The defaults suit inference.
struct CtcOptions {
  EncoderOptions encoder;
  double final_dropout = 0;
  int64_t frozen_updates = 0;

  static CtcOptions declare(const config::Reader& reader);
};

/// What follows a CTC model's encoder.
struct OutputShape {
  int64_t symbols = 0;
  /// K-wav2vec's further transformer layers, which feed the last output layer.
  int64_t extra_layers = 0;
  int64_t second_symbols = 0;  ///< 0 if there is one output layer.
};

/// A wav2vec 2.0 or HuBERT encoder with a linear output layer. Its parameters are not yet
/// allocated.
class CtcModel : public Model, public FrameClassifier {
 public:
  /// With two output layers, the model is also a TwoWayClassifier.
  static std::unique_ptr<CtcModel> make(Runtime runtime, const ModelShape& shape,
                                        const OutputShape& outputs, const CtcOptions& options);

  Packed classify_frames(const Pass& pass) const override;
  AudioInput audio_input() const override { return shape_.audio_input(); }
  ActivationBytes activation_bytes(const std::vector<int64_t>& lengths, int64_t longest,
                                   Kernels kernels) const override;
  OpUses tuned_ops() const override { return encoder_.tuned_ops(); }
  void describe(config::Value& config) const override;

  const ModelShape& shape() const { return shape_; }
  const OutputShape& outputs() const { return outputs_; }

 private:
  class TwoWay;

  CtcModel(Runtime runtime, const ModelShape& shape, const OutputShape& outputs,
           const CtcOptions& options);

  nn::Linear add_head(std::string_view name, int64_t symbols);
  Packed refine(Packed frames, const Pass& pass) const;
  Packed classify(const Packed& frames, const nn::Linear& head, const Pass& pass) const;

  ModelShape shape_;
  OutputShape outputs_;
  CtcOptions options_;
  Encoder encoder_;
  std::vector<nn::TransformerLayer> extra_layers_;
  nn::Linear head_;
};

/// fairseq's or K-wav2vec's `model._name` for such a model.
std::string ctc_model_name(Variant variant, const OutputShape& outputs);

}  // namespace fairtrain::wav2vec2
