#include "fairtrain/audio/sound_file.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <mutex>
#include <numeric>
#include <shared_mutex>
#include <string>
#include <utility>

#include <unistd.h>

#include "fairtrain/audio/containers.h"
#include "fairtrain/base/error.h"

namespace fairtrain::audio {
namespace {

namespace fs = std::filesystem;

/// SF_FORMAT_MPEG, which libsndfile 1.0 does not define.
constexpr unsigned kMpeg = 0x230000;

/// Two MP3 frames. A stated length may count the frame that states it, or the encoder's padding.
constexpr int64_t kMpegSlackSamples = 2304;

/// Some programs count a chunk's own header in its size, or a padding byte that they never write.
constexpr int64_t kSizeSlackBytes = 9;

constexpr int64_t kBlockSamples = 8192;

/// A damaged header can state any length, so it is trusted with this much memory only.
constexpr int64_t kMostSamplesReserved = 16'000'000;

constexpr const char* kReplace = "copy or convert it again from its source, or leave it out";

[[noreturn]] void fail(const fs::path& file, std::string what, std::string fix = kReplace) {
  throw UserError({.what = std::move(what), .where = file.string(), .fix = std::move(fix)});
}

[[noreturn]] void fail_to_open(const fs::path& file, const char* library_reason) {
  if (access(file.c_str(), R_OK) != 0) {
    const std::string reason = std::generic_category().message(errno);
    fail(file, "cannot open the audio file: " + reason, "check the path and its permissions");
  }
  std::error_code ignored;
  if (fs::is_directory(file, ignored)) {
    fail(file, "this is a folder, not an audio file", "name a file inside it");
  }
  if (fs::file_size(file, ignored) == 0) fail(file, "the audio file is empty");
  fail(file, fmt::format("the file is not readable as audio: {}", library_reason),
       "if it is a recording, convert it to WAV or FLAC, for example with ffmpeg");
}

/// A .pcm file has no header, and holds 16-bit mono at 16 kHz. A WAV may have been given the name.
bool is_headerless(const fs::path& file) {
  if (file.extension() != ".pcm" && file.extension() != ".PCM") return false;
  std::string start(4, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start != "RIFF";
}

SNDFILE* open_sound(const fs::path& file, SF_INFO& info) {
  // libsndfile keeps the reason for a failed open in a global, which every open overwrites. So
  // opens run side by side, and one that fails is repeated alone.
  static std::shared_mutex opening;
  const auto attempt = [&] {
    info = {};
    if (is_headerless(file)) {
      info.samplerate = 16000;
      info.channels = 1;
      info.format = unsigned{SF_FORMAT_RAW} | SF_FORMAT_PCM_16 | SF_ENDIAN_LITTLE;
    }
    return sf_open(file.c_str(), SFM_READ, &info);
  };
  {
    const std::shared_lock together(opening);
    if (SNDFILE* handle = attempt()) return handle;
  }
  const std::scoped_lock alone(opening);
  if (SNDFILE* handle = attempt()) return handle;
  fail_to_open(file, sf_strerror(nullptr));
}

std::optional<int64_t> wav_header_samples(SNDFILE* handle, int64_t sample_rate) {
  // A program that writes to a pipe cannot know the size, and states about 2 or 4 GiB.
  constexpr unsigned kLeastPlaceholderBytes = 0x7FFF0000;
  SF_CHUNK_INFO chunk{.id = "data", .id_size = 4, .datalen = 0, .data = nullptr};
  const SF_CHUNK_ITERATOR* found = sf_get_chunk_iterator(handle, &chunk);
  if (found == nullptr || sf_get_chunk_size(found, &chunk) != SF_ERR_NO_ERROR) return std::nullopt;
  const int64_t bytes_per_second = sf_current_byterate(handle);
  const bool whole_bytes_per_sample = bytes_per_second > 0 && bytes_per_second % sample_rate == 0;
  if (!whole_bytes_per_sample || chunk.datalen >= kLeastPlaceholderBytes) return std::nullopt;
  return chunk.datalen / (bytes_per_second / sample_rate);
}

}  // namespace

SoundFile::SoundFile(fs::path file)
    : file_(std::move(file)), handle_(open_sound(file_, info_), sf_close) {}

std::optional<int64_t> SoundFile::promised_samples() const {
  switch (container()) {
    // For these libsndfile reports the samples present, whatever the header says.
    case SF_FORMAT_WAV:
    case SF_FORMAT_WAVEX:
      return wav_header_samples(handle_.get(), sample_rate());
    case SF_FORMAT_NIST:
      return sphere_sample_count(file_);
    default:
      if (info_.frames == SF_COUNT_MAX) return std::nullopt;
      if (container() == kMpeg && !mp3_states_its_length(file_)) return std::nullopt;
      return info_.frames;
  }
}

bool SoundFile::last_sample_decodes() {
  std::vector<float> last(channels());
  return sf_seek(handle_.get(), info_.frames - 1, SEEK_SET) >= 0 &&
         sf_readf_float(handle_.get(), last.data(), 1) == 1;
}

void SoundFile::check_length(int64_t found) const {
  const int64_t slack = container() == kMpeg ? kMpegSlackSamples : 0;
  if (const auto promised = promised_samples(); promised && found + slack < *promised) {
    fail(file_, fmt::format("the audio file is cut short or damaged: it has {} of {} samples",
                            found, *promised));
  }
  // A WAV's own count of samples is better evidence: its file size also covers the tags after them.
  const bool counted = container() == SF_FORMAT_WAV || container() == SF_FORMAT_WAVEX;
  if (const auto stated = counted && promised_samples() ? std::nullopt : stated_file_bytes(file_)) {
    std::error_code unknown;
    const auto bytes = static_cast<int64_t>(fs::file_size(file_, unknown));
    if (!unknown && bytes + kSizeSlackBytes < *stated) {
      fail(file_,
           fmt::format("the audio file is cut short: it has {} of {} bytes", bytes, *stated));
    }
  }
  if (container() == SF_FORMAT_OGG && ogg_ends_mid_page(file_)) {
    fail(file_, fmt::format("the audio file is cut short: it breaks off after {} samples", found));
  }
  if (found > 0) return;
  fail(file_, container() == SF_FORMAT_RAW ? "the audio file is empty"
                                           : "the audio file has a header but no samples");
}

int64_t SoundFile::measure() {
  const bool length_is_a_claim = container() == SF_FORMAT_FLAC || container() == kMpeg;
  if (info_.frames == SF_COUNT_MAX || (length_is_a_claim && !last_sample_decodes())) {
    // Opened anew, since a failed seek leaves a decoder unusable.
    return std::ssize(SoundFile(file_).read_mono());
  }
  check_length(info_.frames);
  return info_.frames;
}

std::vector<float> SoundFile::read_mono() {
  std::vector<float> mono = read_up_to(INT64_MAX);
  check_length(std::ssize(mono));
  return mono;
}

std::vector<float> SoundFile::read_mono(int64_t first, int64_t count) {
  std::vector<float> mono;
  if (sf_seek(handle_.get(), first, SEEK_SET) == first) mono = read_up_to(count);
  if (std::ssize(mono) < count) {
    fail(file_, fmt::format("the audio file is damaged after sample {}", first + mono.size()));
  }
  return mono;
}

std::vector<float> SoundFile::read_up_to(int64_t most) {
  std::vector<float> mono;
  if (const int64_t expected = std::min<int64_t>(most, info_.frames);
      expected <= kMostSamplesReserved) {
    mono.reserve(expected);
  }
  std::vector<float> block(kBlockSamples * channels());
  while (true) {
    const int64_t wanted = std::min(kBlockSamples, most - std::ssize(mono));
    const int64_t read = sf_readf_float(handle_.get(), block.data(), wanted);
    if (read <= 0) break;
    if (channels() > 1) {
      for (int64_t i = 0; i < read; ++i) {
        const auto first = block.begin() + i * channels();
        block[i] = std::accumulate(first, first + channels(), 0.0F) / channels();
      }
    }
    mono.insert(mono.end(), block.begin(), block.begin() + read);
  }
  if (container() == SF_FORMAT_RAW) {
    // K-wav2vec, whose format this is, puts full scale at 32767.
    for (float& sample : mono) sample = sample * 32768 / 32767;
  }
  if (!std::ranges::all_of(mono, [](float sample) { return std::isfinite(sample); })) {
    fail(file_, "the audio file has samples that are infinite or not a number");
  }
  return mono;
}

}  // namespace fairtrain::audio
