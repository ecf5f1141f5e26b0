#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace fairtrain::audio {

/// Kaldi's log mel filter bank, with the settings of lhotse and icefall. Samples are at
/// kSampleRate, with full scale at 1, and may come in any portions. Results are rows of kBins.
class KaldiFilterBank {
 public:
  static constexpr int64_t kSampleRate = 16000;
  static constexpr int64_t kHop = 160;
  static constexpr int64_t kBins = 80;
  /// What batches are padded with: the log of 1e-10.
  static constexpr float kSilence = -23.025850929940457F;

  static int64_t frames(int64_t samples) { return (samples + kHop / 2) / kHop; }

  /// The frames of a whole recording.
  static std::vector<float> of(std::span<const float> samples) {
    return KaldiFilterBank().advance(samples, /*last=*/true);
  }

  /// The frames that these further samples complete. With `last`, all that are left.
  std::vector<float> advance(std::span<const float> samples, bool last);

 private:
  std::vector<float> held_;
  int64_t first_held_ = 0;
  int64_t frames_done_ = 0;
};

}  // namespace fairtrain::audio
