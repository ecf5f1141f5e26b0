#pragma once

#include <cstdint>
#include <vector>

namespace fairtrain::audio {

/// What is left of a waveform without its silence.
struct Sounding {
  int64_t samples = 0;          ///< The length before silence was removed.
  std::vector<int64_t> blocks;  ///< The indices of the kept blocks; empty if all were kept.

  /// Maps a sample index in the trimmed waveform to its index in the original.
  int64_t original(int64_t sample) const;
};

/// Removes each block of 512 samples around whose start the power, over 2048 samples, is 30 dB or
/// more below the highest. That is librosa's effects.split, with zeros beyond the ends.
Sounding drop_silence(std::vector<float>& samples);

}  // namespace fairtrain::audio
