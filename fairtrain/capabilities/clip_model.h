#pragma once

#include <string_view>

#include "fairtrain/core/batch.h"
#include "fairtrain/data/clips/clip_format.h"

namespace fairtrain {

/// The stream of uint8 grey values, [clips, frames, height, width].
inline constexpr std::string_view kVideo = "video";
/// The stream of fp32 rows of audio, [clips, frames, width], padded with zeros. With video it has
/// the same lengths.
inline constexpr std::string_view kAudioRows = "audio_rows";

/// The frames of a Batch or a BatchShape of clips: its video, or else its audio.
template <class Streams>
const auto& clip_frames(const Streams& batch) {
  return batch.stream(batch.streams.contains(kVideo) ? kVideo : kAudioRows);
}

/// The capability of reading the stream kVideo, kAudioRows or both.
class ClipModel {
 public:
  static constexpr std::string_view kAbility = "read video clips, as av_hubert does";

  virtual ~ClipModel() = default;

  /// The format of the clips, with the modalities that the model was trained on. A batch may have
  /// other modalities.
  virtual const data::ClipFormat& clip_format() const = 0;
};

}  // namespace fairtrain
