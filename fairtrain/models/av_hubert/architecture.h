#pragma once

#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/nn/speech_transformer.h"

namespace fairtrain::av_hubert {

/// The sizes of AV-HuBERT's encoder. The defaults are Base's.
struct Architecture {
  enum class Fusion { kConcat, kAdd };

  nn::SpeechTransformerShape transformer;
  int64_t audio_width;  ///< The width of a row of audio; not positive until it is known.
  std::vector<int64_t> resnet_widths;  ///< The channels of each stage. The stem has the first's.
  bool learned_slopes;                 ///< The ResNet has PReLUs, and not ReLUs.
  Fusion fusion;
  int64_t stream_layers;  ///< Transformer layers that each stream has to itself.

  /// `section` holds the keys of the pre-training `model` group.
  static Architecture declare(config::Section& section);

  /// Every key, spelled one way, so that equal architectures give equal values.
  config::Value to_config() const;

  int64_t fused_width() const { return (fusion == Fusion::kConcat ? 2 : 1) * transformer.width; }
};

}  // namespace fairtrain::av_hubert
