#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/audio/filter_bank.h"
#include "fairtrain/config/section.h"

namespace fairtrain::data {

/// Which of a clip's streams are read.
struct Modalities {
  bool video = true;
  bool audio = true;

  /// Nothing unless `names` holds "video", "audio" or both, and nothing else.
  static std::optional<Modalities> named(const std::vector<std::string>& names);
  /// Declares the key `modalities`, which must be set if there is no `fallback`.
  static Modalities declare(config::Section& section, std::optional<Modalities> fallback);
  std::vector<std::string> names() const;
};

/// How a clip, a video of a mouth with its sound, becomes a model's input.
struct ClipFormat {
  /// A side of more pixels than this many crops holds more than a mouth.
  static constexpr int64_t kMostCropsPerSide = 2;

  Modalities modalities;
  double frame_rate = 25;
  int64_t crop_size = 88;
  double pixel_mean = 0.421;  ///< The mean and the deviation are for grey values from 0 to 1.
  double pixel_deviation = 0.165;
  int64_t stacked_frames = 1;  ///< The filter-bank frames that make one row of audio.
  bool normalize = false;      ///< Each row of audio is brought to zero mean and unit variance.

  static ClipFormat declare(config::Section& task);
  /// Writes this format into a run's config, under the keys that declare() reads.
  void describe(config::Value& config) const;

  /// Reads other streams than those of training, with a notice if one is new to the model.
  void choose_modalities(Modalities chosen);

  int64_t audio_width() const { return stacked_frames * audio::LogFilterBank::kFilters; }
  /// The length of a clip's streams for each second. Audio alone keeps its own rate.
  double rows_per_second() const {
    return modalities.video ? frame_rate
                            : 1.0 * audio::LogFilterBank::kSampleRate /
                                  (audio::LogFilterBank::kHop * stacked_frames);
  }
};

}  // namespace fairtrain::data
