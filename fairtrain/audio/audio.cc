#include "fairtrain/audio/audio.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>
#include <tuple>

#include "fairtrain/audio/excerpt.h"
#include "fairtrain/audio/sound_file.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"

namespace fairtrain::audio {
namespace {

Header read_header(const std::filesystem::path& file) {
  SoundFile sound(file);
  return {
      .samples = sound.measure(), .sample_rate = sound.sample_rate(), .channels = sound.channels()};
}

}  // namespace

bool has_audio_extension(const std::filesystem::path& file) {
  return std::ranges::count(kExtensions, lower_case(file.extension().native())) > 0;
}

Header probe(const std::filesystem::path& file) {
  // Each segment of a long recording asks for its header, and decoding all of it every time would
  // take quadratic time.
  constexpr uintmax_t kLeastBytesRemembered = 1'000'000;
  constexpr size_t kMostRemembered = 4096;
  std::error_code unknown;
  const uintmax_t bytes = std::filesystem::file_size(file, unknown);
  if (unknown || bytes < kLeastBytesRemembered) return read_header(file);

  const std::tuple version(std::filesystem::absolute(file).native(), bytes,
                           std::filesystem::last_write_time(file, unknown));
  static std::mutex mutex;
  static std::map<std::remove_const_t<decltype(version)>, Header> remembered;
  std::unique_lock lock(mutex);
  if (const auto found = remembered.find(version); found != remembered.end()) return found->second;
  lock.unlock();
  const Header header = read_header(file);
  lock.lock();
  if (remembered.size() >= kMostRemembered) remembered.clear();
  remembered.emplace(version, header);
  return header;
}

std::vector<float> load(const std::filesystem::path& file, int64_t sample_rate) {
  SoundFile sound(file);
  return resample(sound.read_mono(), sound.sample_rate(), sample_rate);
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
