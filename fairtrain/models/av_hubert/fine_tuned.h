#pragma once

#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/models/av_hubert/model.h"

namespace fairtrain::av_hubert {

/// The encoder with a linear layer, for CTC.
class CtcModel : public AvModel, public FrameClassifier {
 public:
  CtcModel(const Blueprint& blueprint, Runtime runtime);

  std::vector<std::string> heads() const override { return {std::string(kTarget)}; }
  std::vector<Packed> classify_frames(const Pass& pass,
                                      const std::vector<std::string>& wanted) const override;
  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override;

 private:
  nn::Linear head_;
};

/// The encoder with a transformer decoder.
class Seq2SeqModel : public AvModel, public TokenPredictor, public SequenceGenerator {
 public:
  /// Throws UserError unless the decoder is as wide as the encoder.
  Seq2SeqModel(const Blueprint& blueprint, Runtime runtime);

  TokenPrediction predict_tokens(const Pass& pass) const override {
    return decoder_.predict(pass, encoder()(pass));
  }

  int64_t longest_output() const override { return blueprint().options.decoder.max_positions; }
  int64_t source_length(const Batch& batch) const override;
  std::unique_ptr<Decoding> begin_decoding(const Pass& pass, int64_t beam) const override {
    return decoder_.begin_decoding(encoder()(pass), beam, pass.step);
  }

  std::vector<Evaluation> evaluations(const Dictionaries& dictionaries) const override {
    return blueprint().options.validation.evaluations(*this, dictionaries);
  }
  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override;
  OpUses tuned_ops() const override;

 private:
  nn::SpeechDecoder decoder_;
};

}  // namespace fairtrain::av_hubert
