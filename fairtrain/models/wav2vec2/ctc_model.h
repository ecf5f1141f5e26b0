#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/capabilities/frame_encoder.h"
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

/// The sizes of the layers that follow a CTC model's encoder.
struct OutputShape {
  int64_t symbols = 0;
  /// K-wav2vec's further transformer layers, which feed the last output layer.
  int64_t extra_layers = 0;
  int64_t second_symbols = 0;  ///< 0 if there is one output layer.
};

/// A wav2vec 2.0 or HuBERT encoder with one or two linear output layers. Its parameters are not yet
/// allocated.
class CtcModel : public Model, public AudioModel, public FrameClassifier, public FrameEncoder {
 public:
  CtcModel(Runtime runtime, const ModelShape& shape, const OutputShape& outputs,
           const CtcOptions& options);

  AudioInput audio_input() const override { return shape_.audio_input(); }

  std::vector<std::string> heads() const override;
  std::vector<Packed> classify_frames(const Pass& pass,
                                      const std::vector<std::string>& wanted) const override;

  int64_t layers() const override { return shape_.encoder.architecture.transformer.layers; }
  int64_t width() const override { return shape_.encoder.architecture.transformer.width; }
  Packed layer_output(const Batch& batch, int64_t depth) const override {
    return encoder_.layer_output(batch, depth);
  }

  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override;
  bool couples_utterances() const override { return encoder_.couples_utterances(); }
  OpUses tuned_ops() const override { return encoder_.tuned_ops(); }
  void describe(config::Value& config) const override;

  const ModelShape& shape() const { return shape_; }
  const OutputShape& outputs() const { return outputs_; }

 private:
  struct Head {
    std::string stream;
    std::string label;  ///< Names its dropout, and the layer in messages.
    nn::Linear linear;
  };

  void add_head(std::string_view stream, std::string_view name, int64_t symbols);
  Packed through_extra_layers(Packed frames, const Pass& pass) const;
  Packed classify(const Packed& frames, const Head& head, const Pass& pass) const;

  ModelShape shape_;
  OutputShape outputs_;
  CtcOptions options_;
  Encoder encoder_;
  std::vector<nn::TransformerLayer> extra_layers_;
  /// The output layers. The last reads the extra layers' output; an earlier one reads the
  /// encoder's.
  std::vector<Head> heads_;
};

/// fairseq's or K-wav2vec's `model._name` for such a model.
std::string ctc_model_name(Variant variant, const OutputShape& outputs);

}  // namespace fairtrain::wav2vec2
