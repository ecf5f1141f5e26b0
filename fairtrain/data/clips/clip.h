#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "fairtrain/base/random.h"
#include "fairtrain/data/clips/clip_files.h"

namespace fairtrain::data {

/// A clip as a model takes it. A stream that is not read is empty.
struct Clip {
  int64_t frames = 0;
  std::vector<uint8_t> video;  ///< Grey values, [frames, crop size, crop size].
  std::vector<float> audio;    ///< [frames, audio width]

  /// `count` frames from `first` on, which must all be there.
  Clip cut(int64_t first, int64_t count) const;
};

/// The square that is cut from each frame of a video.
struct Framing {
  int64_t top = 0;
  int64_t left = 0;
  bool mirrored = false;

  static Framing centred(const audio::VideoHeader& video, int64_t size);
  static Framing random(const audio::VideoHeader& video, int64_t size, RandomKey key);

  std::vector<uint8_t> apply(const audio::GreyVideo& video, int64_t size) const;
};

/// The rows of stacked filter-bank frames. `samples` are on the scale of 16-bit integers. With
/// `rows`, they are cut or extended with zeros to that number.
std::vector<float> audio_rows(std::span<const float> samples, const ClipFormat& format,
                              std::optional<int64_t> rows = {});

/// How a clip is altered as it is read.
struct ClipChanges {
  std::optional<RandomKey> framing;  ///< The source of a random Framing.
  std::function<void(std::vector<float>& samples)> sound;
};

/// Reads the streams that `format` asks for. Any thread may call it. Throws UserError.
Clip read_clip(const ClipFiles& files, const ClipFormat& format, const ClipChanges& changes = {});

}  // namespace fairtrain::data
