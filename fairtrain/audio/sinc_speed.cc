#include "fairtrain/audio/sinc_speed.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace fairtrain::audio {

std::vector<float> read_at_speed(const ReadSamples& read, int64_t sample_rate, double speed,
                                 int64_t first, int64_t count) {
  constexpr double kZeroCrossings = 6, kRollOff = 0.99;
  // Every `inputs` samples become `outputs`, each with a filter of its own.
  const int64_t source_rate = std::llround(sample_rate * speed),
                common = std::gcd(source_rate, sample_rate);
  const int64_t inputs = source_rate / common, outputs = sample_rate / common;
  const double cutoff = kRollOff * std::min(inputs, outputs) / inputs;
  const auto reach = static_cast<int64_t>(std::ceil(kZeroCrossings / cutoff));
  const int64_t taps = 2 * reach + 1;
  std::vector<float> filters;
  for (int64_t phase = 0; phase < outputs; ++phase) {
    for (int64_t tap = -reach; tap <= reach; ++tap) {
      const double distance =
          (tap - static_cast<double>(phase * inputs % outputs) / outputs) * cutoff;
      const double angle = std::numbers::pi * std::clamp(distance, -kZeroCrossings, kZeroCrossings);
      const double window = std::pow(std::cos(angle / kZeroCrossings / 2), 2);
      filters.push_back(
          static_cast<float>(cutoff * window * (angle == 0 ? 1 : std::sin(angle) / angle)));
    }
  }

  const auto centre = [&](int64_t output) { return output * inputs / outputs; };
  const std::vector<float> source =
      read(centre(first) - reach, centre(first + count) - centre(first) + taps);
  std::vector<float> samples;
  for (int64_t output = first; output < first + count; ++output) {
    const auto filter = filters.begin() + output % outputs * taps;
    samples.push_back(std::transform_reduce(
        filter, filter + taps, source.begin() + (centre(output) - centre(first)), 0.0F));
  }
  return samples;
}

}  // namespace fairtrain::audio
