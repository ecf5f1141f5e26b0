#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace fairtrain::audio {

/// Gives `count` samples of a signal from `first`, which may lie beyond either end.
using ReadSamples = std::function<std::vector<float>(int64_t first, int64_t count)>;

/// `count` samples from `first` of a signal that is played `speed` times as fast. The filter is
/// torchaudio's short windowed sinc, with which lhotse made the features that a model was trained
/// on.
std::vector<float> read_at_speed(const ReadSamples& read, int64_t sample_rate, double speed,
                                 int64_t first, int64_t count);

}  // namespace fairtrain::audio
