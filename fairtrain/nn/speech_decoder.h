#pragma once

#include "fairtrain/capabilities/token_predictor.h"
#include "fairtrain/config/section.h"
#include "fairtrain/nn/token_stack.h"

namespace fairtrain::nn {

/// The options of the decoder that fairseq and AV-HuBERT put on a speech encoder.
struct SpeechDecoderOptions {
  LayerStack::Options layers;
  TokenStack::Positions positions = TokenStack::Positions::kSinusoids;
  int64_t max_positions = 0;
  bool shares_output = false;  ///< The output layer's weight is the embedding.
  bool scales_embedding = true;

  /// Declares all but `scales_embedding`, which fairseq has no key for.
  static SpeechDecoderOptions declare(config::Section& model);

  int64_t width() const { return layers.layer.width; }

  /// The keys that decide what the decoder computes, as a map.
  config::Value to_config() const;
};

/// A transformer decoder with its output layer. It attends to frames of its own width.
class SpeechDecoder {
 public:
  SpeechDecoder(const Scope& scope, const SpeechDecoderOptions& options, int64_t symbols);

  TokenPrediction predict(const Pass& pass, const Packed& frames) const {
    return {stack_.follow_targets(pass, frames), output_};
  }

  std::unique_ptr<Decoding> begin_decoding(Packed frames, int64_t beam, const Step& step) const {
    return stack_.begin_decoding(std::move(frames), output_, beam, step);
  }

  /// The memory of a training pass, with the loss.
  ActivationBytes activation_bytes(const Lengths& targets, const std::vector<int64_t>& frames,
                                   Kernels kernels) const;

  OpUses tuned_ops() const { return stack_.tuned_ops(); }

 private:
  TokenStack stack_;
  at::Tensor output_;
};

}  // namespace fairtrain::nn
