#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/models/wav2vec2/nn/conv_stack.h"
#include "fairtrain/models/wav2vec2/nn/front_end.h"
#include "fairtrain/models/wav2vec2/nn/length_adapter.h"
#include "fairtrain/nn/speech_transformer.h"

namespace fairtrain::wav2vec2 {

/// The sizes of the encoder that wav2vec 2.0 and HuBERT share. The defaults are Base's.
struct Architecture {
  ConvStack convolutions;
  FrontEnd::Norm convolution_norm;
  bool convolution_bias;
  nn::SpeechTransformerShape transformer;
  /// w2v-BERT reads filter banks. `convolutions` then only tells its frames and their width.
  bool reads_filter_banks = false;
  bool feature_norm = true;  ///< A layer norm comes before the features' projection.
  LengthAdapterShape length_adapter;

  /// `section` holds the keys of fairseq's pre-training `model` group.
  static Architecture declare(config::Section& section);

  /// Reads a pre-training `model` group as a file stores it. Throws UserError.
  static Architecture read(const config::Value& group);

  /// The frames that the whole encoder makes of `samples` samples; possibly 0.
  int64_t output_frames(int64_t samples) const {
    return length_adapter.after_all(convolutions.frames(samples));
  }
  /// Throws UserError if it has a length adapter, which `use`, such as "pre-training", cannot take.
  void refuse_length_adapter(std::string_view use) const;

  /// Whether it has any part that wav2vec 2.0 and HuBERT lack, or lacks one of theirs.
  bool is_variant() const {
    return reads_filter_banks || !feature_norm || length_adapter.layers > 0 ||
           transformer.position.depth > 1 || transformer.position.batch_norm ||
           transformer.variant.kind != nn::LayerVariant::Kind::kTransformer ||
           transformer.variant.scores_pairs();
  }
  /// Every key that applies, spelled one way, so that equal architectures give equal values.
  config::Value to_config() const;
};

}  // namespace fairtrain::wav2vec2
