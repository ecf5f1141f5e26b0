#pragma once

#include <string_view>

#include "fairtrain/criteria/validation_wer.h"
#include "fairtrain/models/av_hubert/masking.h"
#include "fairtrain/nn/encoder_training.h"
#include "fairtrain/nn/speech_decoder.h"

namespace fairtrain::av_hubert {

enum class Kind { kPreTraining, kCtc, kSeq2Seq };
inline constexpr std::array kKinds = {Kind::kPreTraining, Kind::kCtc, Kind::kSeq2Seq};

/// The model's `_name`.
std::string name_of(Kind kind);

/// What the names of the encoder's tensors begin with, in a checkpoint of this kind.
std::string encoder_prefix(Kind kind);

/// Where a run's config has the keys of the Architecture.
inline std::string shape_group(Kind kind) {
  return kind == Kind::kPreTraining ? "model" : "model.w2v_args.model";
}

struct PreTrainingOptions {
  MaskingOptions masking;
  double modality_dropout = 0;
  double audio_share = 0;  ///< The chance that the dropped stream is the audio.
  double label_rate = 0;
  int64_t final_width = 0;  ///< The width of predictions and units; 0 for the transformer's.
  bool projection_per_set = false;
  bool by_cosine = true;
  double temperature = 0.1;
};

/// A model's options, beside its Architecture and where it starts from.
struct ModelOptions {
  Kind kind = Kind::kPreTraining;
  nn::EncoderTraining training;
  PreTrainingOptions pre_training;

  int64_t frozen_updates = 0;
  bool apply_mask = false;  ///< Only the CTC model has this and `final_dropout`.
  double final_dropout = 0;
  nn::SpeechDecoderOptions decoder;
  criteria::ValidationWer validation;

  /// Declares the options that this kind has.
  static ModelOptions declare(const config::Reader& reader, Kind kind);
};

}  // namespace fairtrain::av_hubert
