#pragma once

#include <cstdint>
#include <vector>

namespace fairtrain::audio {

/// What is left of a waveform without its silence.
struct Sounding {
  int64_t samples = 0;          ///< Of the whole waveform.
  std::vector<int64_t> blocks;  ///< Those kept, by their place in it; or none, if all were.

  /// Where a sample of what is left lay in the whole.
  int64_t original(int64_t sample) const;
};

/// Removes each block of 512 samples around whose start the power, over 2048 samples, is 30 dB or
/// more below the highest. That is librosa's effects.split, with zeros beyond the ends.
Sounding drop_silence(std::vector<float>& samples);

}  // namespace fairtrain::audio
