#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "fairtrain/capabilities/audio_model.h"
#include "fairtrain/core/model.h"
#include "fairtrain/models/wav2vec2/encoder.h"

namespace fairtrain::wav2vec2 {

/// An encoder, and the audio that its weights were made for.
struct ModelShape {
  EncoderShape encoder;
  int64_t sample_rate = 16000;
  bool normalize = false;
  /// The weights descend from a Hugging Face model, whose normalisation wins over a recipe's.
  bool from_hugging_face = false;
  std::optional<Variant> started_from;  ///< As Pretrained::started_from.
  bool drop_silence = false;            ///< For inference. In training the task decides.

  AudioInput audio_input() const;

  /// As Model::describe. The architecture's keys go under `group`.
  void describe(config::Value& config, std::string_view group) const;
};

/// Where describe() records ModelShape::from_hugging_face.
inline constexpr std::string_view kFromHuggingFaceKey = "model.w2v_args.from_hugging_face";

}  // namespace fairtrain::wav2vec2
