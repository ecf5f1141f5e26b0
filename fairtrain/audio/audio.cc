#include "fairtrain/audio/audio.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <soxr.h>

#include "fairtrain/audio/sound_file.h"
#include "fairtrain/base/error.h"

namespace fairtrain::audio {

Header probe(const std::filesystem::path& file) {
  SoundFile sound(file);
  return {
      .samples = sound.measure(), .sample_rate = sound.sample_rate(), .channels = sound.channels()};
}

std::vector<float> load(const std::filesystem::path& file, int64_t sample_rate) {
  SoundFile sound(file);
  std::vector<float> mono = sound.read_mono();
  if (sound.sample_rate() == sample_rate) return mono;

  const Header header{
      .samples = std::ssize(mono), .sample_rate = sound.sample_rate(), .channels = 1};
  std::vector<float> resampled(resampled_length(header, sample_rate));
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
  const soxr_error_t error =
      soxr_oneshot(header.sample_rate, sample_rate, 1, mono.data(), mono.size(), nullptr,
                   resampled.data(), resampled.size(), nullptr, nullptr, &quality, &one_thread);
  if (error != nullptr) {
    throw UserError({.what = fmt::format("cannot resample from {} Hz to {} Hz: {}",
                                         header.sample_rate, sample_rate, error),
                     .where = file.string(),
                     .fix = "check that the header states the right sample rate"});
  }
  return resampled;
}

int64_t resampled_length(const Header& header, int64_t sample_rate) {
  FT_CHECK(header.sample_rate > 0 && sample_rate > 0, "cannot resample from {} Hz to {} Hz",
           header.sample_rate, sample_rate);
  const int64_t nearest =
      (header.samples * sample_rate + header.sample_rate / 2) / header.sample_rate;
  return std::max<int64_t>(nearest, 1);
}

void normalize(std::span<float> samples) {
  if (samples.empty()) return;
  constexpr double kEpsilon = 1e-5;
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / samples.size();
  double squares = 0;
  for (const float sample : samples) squares += (sample - mean) * (sample - mean);
  const double scale = 1 / std::sqrt(squares / samples.size() + kEpsilon);
  for (float& sample : samples) sample = static_cast<float>((sample - mean) * scale);
}

}  // namespace fairtrain::audio
