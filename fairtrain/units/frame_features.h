#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "fairtrain/capabilities/audio_model.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/data/clips/clip_format.h"

namespace fairtrain::units {

/// A vector for each frame of a waveform, to cluster or to save.
struct FrameFeatures {
  std::string name;  ///< Such as "MFCCs" or "layer 6".
  AudioInput input;
  std::optional<data::ClipFormat> clips;  ///< Set for a model of clips, which has no `input`.
  int64_t width;
  double frames_per_second;
  /// From one utterance, long enough for a frame, to fp32 [frames, width] on the device.
  std::function<at::Tensor(const Batch&)> compute;

  static FrameFeatures mfcc(at::Device device);

  /// The output of the first `layer` transformer layers. Throws UserError.
  static FrameFeatures layer_of(const FoundModel& model, int64_t layer, Runtime runtime);
  /// A CTC model's logits, in the order of its own file. Throws UserError.
  static FrameFeatures logits_of(const FoundModel& model, Runtime runtime);
};

}  // namespace fairtrain::units
