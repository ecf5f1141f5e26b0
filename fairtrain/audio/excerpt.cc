#include "fairtrain/audio/excerpt.h"

#include <algorithm>
#include <cmath>

#include <sndfile.h>
#include <soxr.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/sound_file.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"

namespace fairtrain::audio {
namespace {

float gain_that_fits(std::span<const float> samples) {
  // Decoding and resampling overshoot a little. Far more means floats on the scale of 16-bit
  // integers, as SciPy writes them, and those get back the very samples that they came from.
  constexpr float kMostOvershoot = 16;
  float peak = 1;
  for (const float sample : samples) peak = std::max(peak, std::abs(sample));
  return 1 / (peak > kMostOvershoot ? std::max(peak, 32768.0F) : peak);
}

}  // namespace

std::vector<float> load_excerpt(const std::filesystem::path& file, int64_t first, int64_t count,
                                std::optional<int64_t> channel) {
  return SoundFile(file, channel).read_mono(first, count);
}

ExcerptReader::ExcerptReader(std::filesystem::path file, std::optional<int64_t> channel)
    : file_(std::move(file)), channel_(channel) {}

ExcerptReader::~ExcerptReader() = default;

std::vector<float> ExcerptReader::read(int64_t first, int64_t count) {
  constexpr int64_t kSamplesAtOnce = 1 << 16;
  while (!damaged_ && first >= first_held_) {
    const int64_t passed = std::min(first - first_held_, std::ssize(held_));
    held_.erase(held_.begin(), held_.begin() + passed);
    first_held_ += passed;
    if (first == first_held_ && count <= std::ssize(held_)) {
      return {held_.begin(), held_.begin() + count};
    }
    try {
      if (!sound_) sound_ = std::make_unique<SoundFile>(file_, channel_);
      const std::vector<float> block = sound_->read_up_to(kSamplesAtOnce);
      held_.insert(held_.end(), block.begin(), block.end());
      damaged_ = block.empty();
    } catch (const UserError&) {
      damaged_ = true;
    }
  }
  // A fresh seek can go backwards, and may get past damage. If it cannot, it throws the error.
  return load_excerpt(file_, first, count, channel_);
}

std::vector<float> resample(std::vector<float> mono, int64_t from_rate, int64_t to_rate) {
  if (from_rate == to_rate) return mono;
  const Header header{.samples = std::ssize(mono), .sample_rate = from_rate, .channels = 1};
  std::vector<float> resampled(resampled_length(header, to_rate));
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
  const soxr_error_t error =
      soxr_oneshot(from_rate, to_rate, 1, mono.data(), mono.size(), nullptr, resampled.data(),
                   resampled.size(), nullptr, nullptr, &quality, &one_thread);
  if (error != nullptr) {
    throw UserError(
        {.what = fmt::format("cannot resample from {} Hz to {} Hz: {}", from_rate, to_rate, error),
         .fix = "check that the header states the right sample rate"});
  }
  return resampled;
}

void write_flac(const std::filesystem::path& file, std::span<const float> mono,
                int64_t sample_rate) {
  const float gain = gain_that_fits(mono);
  // libsndfile would scale by 32767, and so change samples that came from 16 bits.
  std::vector<int16_t> samples(mono.size());
  std::ranges::transform(mono, samples.begin(), [gain](float sample) {
    return static_cast<int16_t>(
        std::lround(std::clamp(sample * gain * 32768, -32768.0F, 32767.0F)));
  });
  write_atomically(file, [&](const std::filesystem::path& partial) {
    SF_INFO info{};
    info.samplerate = static_cast<int>(sample_rate);
    info.channels = 1;
    info.format = unsigned{SF_FORMAT_FLAC} | SF_FORMAT_PCM_16;
    SNDFILE* handle = sf_open(partial.c_str(), SFM_WRITE, &info);
    const bool written =
        handle != nullptr &&
        sf_write_short(handle, samples.data(), std::ssize(samples)) == std::ssize(samples);
    if (handle == nullptr || sf_close(handle) != 0 || !written) {
      throw RunError({.what = "cannot write an audio file",
                      .where = file.string(),
                      .fix = "check that its folder is writable and that the disk has room"});
    }
  });
}

}  // namespace fairtrain::audio
