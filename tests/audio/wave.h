#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace fairtrain::testing {

/// The bytes of a WAV file. Sample is int16_t or float, and the channels are interleaved.
template <class Sample = int16_t>
std::string wave(const std::vector<Sample>& samples, uint32_t sample_rate = 16000,
                 uint32_t channels = 1) {
  const auto number = [](size_t value, size_t bytes) {
    std::string little_endian;
    for (size_t i = 0; i < bytes; ++i) little_endian += static_cast<char>(value >> (8 * i));
    return little_endian;
  };
  const size_t size = samples.size() * sizeof(Sample);
  const size_t stride = channels * sizeof(Sample);
  return "RIFF" + number(36 + size, 4) + "WAVEfmt " + number(16, 4) +
         number(std::is_floating_point_v<Sample> ? 3 : 1, 2) + number(channels, 2) +
         number(sample_rate, 4) + number(sample_rate * stride, 4) + number(stride, 2) +
         number(8 * sizeof(Sample), 2) + "data" + number(size, 4) +
         std::string(reinterpret_cast<const char*>(samples.data()), size);
}

/// A WAV file of `samples` zeros in each channel.
inline std::string silent_wave(size_t samples, uint32_t sample_rate = 16000,
                               uint32_t channels = 1) {
  return wave(std::vector<int16_t>(samples * channels), sample_rate, channels);
}

}  // namespace fairtrain::testing
