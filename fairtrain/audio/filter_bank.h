#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace fairtrain::audio {

/// The log mel filter bank of python_speech_features, with its defaults: frames of 25 ms every
/// 10 ms, with pre-emphasis and no window.
struct LogFilterBank {
  static constexpr int64_t kSampleRate = 16000;
  static constexpr int64_t kWindow = 400;
  static constexpr int64_t kHop = 160;
  static constexpr int64_t kFilters = 26;

  /// The last frame is filled with zeros, and there is always one.
  static int64_t frames(int64_t samples) {
    return samples <= kWindow ? 1 : 1 + (samples - kWindow + kHop - 1) / kHop;
  }

  /// [frames, kFilters]. `samples` are at kSampleRate, on the scale of 16-bit integers.
  static std::vector<float> of(std::span<const float> samples);
};

}  // namespace fairtrain::audio
