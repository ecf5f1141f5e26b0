#include "fairtrain/audio/sound_file.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "fairtrain/base/error.h"

namespace fairtrain::audio {
namespace {

constexpr int64_t kBlockSamples = 8192;

/// A damaged header can state any length, so it is trusted with this much memory only.
constexpr int64_t kMostSamplesReserved = 16'000'000;

}  // namespace

SoundFile::SoundFile(const std::filesystem::path& file, std::optional<int64_t> channel)
    : bytes_(file), decoder_(open_decoder(bytes_)), channel_(channel) {
  if (channel >= channels()) {
    bytes_.fail(fmt::format("channel number {} is asked for, but the audio file has only {}",
                            *channel + 1, channels()));
  }
}

void SoundFile::check_length(int64_t length) {
  decoder_->check_complete(length);
  if (length == 0) bytes_.fail("the audio file has a header but no samples");
}

int64_t SoundFile::measure() {
  std::optional<int64_t> length = decoder_->quick_length();
  if (!length) {
    decoder_.reset();
    decoder_ = open_decoder(bytes_);
    length = 0;
    while (const int64_t read = std::ssize(read_up_to(kBlockSamples))) *length += read;
  }
  check_length(*length);
  return *length;
}

std::vector<float> SoundFile::read_mono() {
  std::vector<float> mono = read_up_to(INT64_MAX);
  check_length(std::ssize(mono));
  return mono;
}

std::vector<float> SoundFile::read_mono(int64_t first, int64_t count) {
  std::vector<float> mono;
  if (first == 0 || decoder_->seek(first)) mono = read_up_to(count);
  if (std::ssize(mono) < count) {
    bytes_.fail(fmt::format("the audio file is damaged after sample {}", first + mono.size()));
  }
  return mono;
}

std::vector<float> SoundFile::read_up_to(int64_t most) {
  std::vector<float> mono;
  if (const int64_t likely = std::clamp<int64_t>(decoder_->likely_length(), 0, most);
      likely <= kMostSamplesReserved) {
    mono.reserve(likely);
  }
  const int64_t width = channels();
  std::vector<float> block(kBlockSamples * width);
  while (std::ssize(mono) < most) {
    const int64_t wanted = std::min(kBlockSamples, most - std::ssize(mono));
    const int64_t read = decoder_->read(std::span(block).first(wanted * width));
    if (read == 0) break;
    for (int64_t i = 0; width > 1 && i < read; ++i) {
      const auto all = block.begin() + i * width;
      block[i] = channel_ ? all[*channel_] : std::accumulate(all, all + width, 0.0F) / width;
    }
    mono.insert(mono.end(), block.begin(), block.begin() + read);
  }
  if (!std::ranges::all_of(mono, [](float sample) { return std::isfinite(sample); })) {
    bytes_.fail("the audio file has samples that are infinite or not a number");
  }
  return mono;
}

}  // namespace fairtrain::audio
