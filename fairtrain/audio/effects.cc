#include "fairtrain/audio/effects.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>

#include <unsupported/Eigen/FFT>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/excerpt.h"

namespace fairtrain::audio {
namespace {

/// A speed is applied by resampling from `speed * kSpeedSteps` Hz to kSpeedSteps Hz.
constexpr int64_t kSpeedSteps = 1000;

double energy_of(std::span<const float> samples) {
  const Eigen::Map<const Eigen::VectorXf> vector(samples.data(), std::ssize(samples));
  return vector.squaredNorm();
}

/// The whole convolution, by overlapping and adding blocks.
std::vector<float> convolve(std::span<const float> samples, std::span<const float> response) {
  // The transform caches its tables for each size, so it is kept between calls.
  thread_local Eigen::FFT<float> fft({}, Eigen::FFT<float>::HalfSpectrum);
  // With smaller blocks, most of each transform would go to the overlap.
  const size_t size = std::max<size_t>(std::bit_ceil(4 * response.size()), 1024);
  const size_t hop = size - response.size() + 1;
  std::vector<float> block(size);
  const auto transform = [&](std::span<const float> part, Eigen::ArrayXcf& spectrum) {
    std::fill(std::ranges::copy(part, block.begin()).out, block.end(), 0.0F);
    fft.fwd(spectrum.data(), block.data(), size);
  };
  Eigen::ArrayXcf filter(size / 2 + 1), spectrum(size / 2 + 1);
  transform(response, filter);

  std::vector<float> result(samples.size() + size);
  for (size_t first = 0; first < samples.size(); first += hop) {
    transform(samples.subspan(first, std::min(hop, samples.size() - first)), spectrum);
    spectrum *= filter;
    fft.inv(block.data(), spectrum.data(), size);
    for (size_t i = 0; i < size; ++i) result[first + i] += block[i];
  }
  return result;
}

}  // namespace

int64_t length_at_speed(int64_t samples, double speed) {
  return resampled_length({.samples = samples, .sample_rate = std::llround(speed * kSpeedSteps)},
                          kSpeedSteps);
}

std::vector<float> change_speed(std::vector<float> samples, double speed) {
  return resample(std::move(samples), std::llround(speed * kSpeedSteps), kSpeedSteps);
}

void amplify(std::span<float> samples, double decibels) {
  const auto gain = static_cast<float>(std::pow(10, decibels / 20));
  for (float& sample : samples) sample *= gain;
}

void add_noise(std::span<float> samples, std::span<const float> noise, double snr_decibels) {
  if (noise.empty()) return;
  const size_t repeats = samples.size() / noise.size();
  const double noise_energy =
      repeats * energy_of(noise) + energy_of(noise.first(samples.size() % noise.size()));
  if (noise_energy == 0) return;
  const auto gain = static_cast<float>(std::sqrt(energy_of(samples) / noise_energy) *
                                       std::pow(10, -snr_decibels / 20));
  for (size_t first = 0; first < samples.size(); first += noise.size()) {
    const size_t count = std::min(noise.size(), samples.size() - first);
    for (size_t i = 0; i < count; ++i) samples[first + i] += gain * noise[i];
  }
}

void reverberate(std::span<float> samples, std::span<const float> response) {
  const auto peak = std::ranges::max_element(response, {}, [](float x) { return std::abs(x); });
  if (peak == response.end()) return;
  const std::vector<float> whole = convolve(samples, response);
  const auto wet = std::span(whole).subspan(peak - response.begin(), samples.size());
  const double wet_energy = energy_of(wet);
  if (wet_energy == 0) return;
  const auto gain = static_cast<float>(std::sqrt(energy_of(samples) / wet_energy));
  std::ranges::transform(wet, samples.begin(), [gain](float sample) { return gain * sample; });
}

}  // namespace fairtrain::audio
