#include "fairtrain/audio/live_input.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include <unistd.h>

#include "fairtrain/audio/resampler.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"

namespace fairtrain::audio {
namespace {

[[noreturn]] void refuse_live(std::string what) {
  throw UserError(
      {std::move(what), "standard input",
       "pipe in a WAV, such as from 'ffmpeg -i FILE -f wav -' or 'arecord -f S16_LE -r 16000'"});
}

/// The bytes of standard input that have come, and are not yet used.
class LiveBytes {
 public:
  /// Waits until `count` are held. Returns false if the input ends first.
  bool await(size_t count) {
    while (held_.size() < count) {
      std::array<char, 1U << 14U> block;
      const ssize_t got = read(STDIN_FILENO, block.data(), block.size());
      if (got == 0) return false;
      if (got < 0 && errno != EINTR)
        refuse_live(fmt::format("cannot read: {}", std::strerror(errno)));
      if (got > 0) held_.append(block.data(), got);
    }
    return true;
  }

  std::string_view held() const { return held_; }
  void drop(size_t count) { held_.erase(0, count); }

  template <class T>
  T number(size_t offset) const {
    T value;
    std::memcpy(&value, held_.data() + offset, sizeof value);
    return value;
  }

 private:
  std::string held_;
};

struct LiveFormat {
  int64_t sample_rate;
  size_t channels = 1;
  bool is_float = false;
  size_t bytes = SIZE_MAX;

  size_t sample_bytes() const { return is_float ? sizeof(float) : sizeof(int16_t); }
};

/// Reads a WAV's chunks up to its samples. libsndfile would wait for a full buffer of samples.
LiveFormat read_wav_header(LiveBytes& input) {
  constexpr size_t kChunkHeader = 8, kLargestChunk = size_t{1} << 24U;
  constexpr uint16_t kIntegers = 1, kFloats = 3, kExtensible = 0xFFFE;
  // A program that writes to a pipe cannot go back for the length, and states none or a huge one.
  constexpr uint32_t kOpenLength = 0x7FFF0000;
  LiveFormat format{.sample_rate = 0};
  for (size_t used = 12; input.await(used + kChunkHeader);) {
    input.drop(used);
    const size_t size = input.number<uint32_t>(4);
    if (input.held().starts_with("data") && format.sample_rate > 0) {
      if (size > 0 && size < kOpenLength) format.bytes = size;
      input.drop(kChunkHeader);
      return format;
    }
    used = kChunkHeader + size + size % 2;
    if (size > kLargestChunk || !input.await(used)) break;
    if (!input.held().starts_with("fmt ") || size < 16) continue;
    auto kind = input.number<uint16_t>(8);
    if (kind == kExtensible && size >= 26) kind = input.number<uint16_t>(32);
    format = {input.number<uint32_t>(12), input.number<uint16_t>(10), kind == kFloats};
    if ((kind != kIntegers && kind != kFloats) ||
        input.number<uint16_t>(22) != 8 * format.sample_bytes()) {
      refuse_live("the WAV's samples are neither 16-bit integers nor 32-bit floats");
    }
    if (format.channels == 0 || format.sample_rate < 1000 || format.sample_rate > 1'000'000) break;
  }
  refuse_live("the WAV's header is damaged or cut short");
}

LiveFormat find_live_format(LiveBytes& input, int64_t sample_rate) {
  if (isatty(STDIN_FILENO) != 0 || !input.await(12)) refuse_live("no audio came");
  const std::string_view start = input.held();
  if (start.starts_with("RIFF")) return read_wav_header(input);
  const auto begins = [&](std::string_view mark) { return start.starts_with(mark); };
  if (std::ranges::any_of(std::array{"fLaC", "OggS", "ID3", "\xFF\xFB", "\xFF\xF3", "FORM", "RF64",
                                     "NIST", ".snd", "\x1A\x45\xDF\xA3"},
                          begins) ||
      start.substr(4, 4) == "ftyp") {
    refuse_live("this format can be read only from a file");
  }
  log::info("standard input has no header, so it is read as 16-bit mono at {} Hz", sample_rate);
  return {sample_rate};
}

}  // namespace

void read_live_input(int64_t sample_rate, const std::function<void(std::span<const float>)>& take) {
  LiveBytes input;
  LiveFormat format = find_live_format(input, sample_rate);
  Resampler resampler(format.sample_rate, sample_rate);
  const size_t frame_bytes = format.channels * format.sample_bytes();
  for (bool more = true; more;) {
    more = format.bytes >= frame_bytes && input.await(frame_bytes);
    std::vector<float> mono(std::min(input.held().size(), format.bytes) / frame_bytes), resampled;
    for (size_t i = 0; i < mono.size() * format.channels; ++i) {
      const size_t offset = i * format.sample_bytes();
      mono[i / format.channels] += (format.is_float ? input.number<float>(offset)
                                                    : input.number<int16_t>(offset) / 32768.0F) /
                                   format.channels;
    }
    if (!std::ranges::all_of(mono, [](float sample) { return std::isfinite(sample); })) {
      refuse_live("the WAV has samples that are infinite or not a number");
    }
    input.drop(mono.size() * frame_bytes);
    format.bytes -= mono.size() * frame_bytes;
    resampler.append(mono, resampled);
    take(resampled);
  }
}

}  // namespace fairtrain::audio
