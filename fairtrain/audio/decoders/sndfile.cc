#include <mutex>
#include <shared_mutex>

#include <sndfile.h>

#include "fairtrain/audio/decoders/containers.h"
#include "fairtrain/audio/decoders/decoder.h"
#include "fairtrain/base/error.h"

namespace fairtrain::audio {
namespace {

/// Some programs count a chunk's own header in its size, or a padding byte that they never write.
constexpr int64_t kSizeSlackBytes = 9;

SNDFILE* try_sndfile(Bytes& bytes, SF_INFO& info) {
  static SF_VIRTUAL_IO callbacks{
      .get_filelen = [](void* from) -> sf_count_t { return static_cast<Bytes*>(from)->size(); },
      .seek = [](sf_count_t offset, int whence, void* from) -> sf_count_t {
        return static_cast<Bytes*>(from)->seek(offset, whence);
      },
      .read = [](void* buffer, sf_count_t count, void* from) -> sf_count_t {
        return static_cast<Bytes*>(from)->read(buffer, count);
      },
      .write = nullptr,
      .tell = [](void* from) -> sf_count_t { return static_cast<Bytes*>(from)->position(); }};
  info = {};
  if (is_headerless_pcm(bytes)) {
    info.samplerate = 16000;
    info.channels = 1;
    info.format = unsigned{SF_FORMAT_RAW} | SF_FORMAT_PCM_16 | SF_ENDIAN_LITTLE;
  } else if (const std::string kind = bytes.extension(); kind == ".gsm" || kind == ".vox") {
    // Telephone systems write these with no header, at 8 kHz.
    info.samplerate = 8000;
    info.channels = 1;
    info.format =
        unsigned{SF_FORMAT_RAW} | (kind == ".gsm" ? SF_FORMAT_GSM610 : SF_FORMAT_VOX_ADPCM);
    if (bytes.peek(0, 4) == "RIFF") info = {};
  }
  bytes.seek(0);
  return sf_open_virtual(&callbacks, SFM_READ, &info, &bytes);
}

/// Makes up for what libsndfile passes over in silence, such as a missing end.
class SndfileDecoder : public Decoder {
 public:
  SndfileDecoder(Bytes& bytes, SNDFILE* handle, const SF_INFO& info)
      : bytes_(bytes), info_(info), handle_(handle, sf_close), pcm_(is_headerless_pcm(bytes)) {}

  int64_t sample_rate() const override { return info_.samplerate; }
  int64_t channels() const override { return info_.channels; }
  int64_t likely_length() const override { return info_.frames; }

  std::optional<int64_t> quick_length() override {
    if (info_.frames == SF_COUNT_MAX) return std::nullopt;
    if (container() == SF_FORMAT_FLAC) {
      // A FLAC header's length is only a claim, unless the last sample decodes.
      std::vector<float> last(channels());
      if (!seek(info_.frames - 1) || read(last) != 1) return std::nullopt;
    }
    return info_.frames;
  }

  bool seek(int64_t sample) override { return sf_seek(handle_.get(), sample, SEEK_SET) == sample; }

  int64_t read(std::span<float> interleaved) override {
    const int64_t length =
        sf_readf_float(handle_.get(), interleaved.data(), std::ssize(interleaved) / channels());
    if (length <= 0) return 0;
    if (pcm_) {
      // K-wav2vec, whose format this is, puts full scale at 32767.
      for (float& sample : interleaved.first(length)) sample = sample * 32768 / 32767;
    }
    return length;
  }

  void check_complete(int64_t length) override {
    const std::optional<int64_t> promised = promised_length();
    if (promised && length < *promised) fail_cut_short(bytes_, length, *promised);
    // A WAV's own count of samples is better evidence: its file size also covers any later tags.
    if (const auto stated = is_wav() && promised ? std::nullopt : stated_file_bytes(bytes_);
        stated && bytes_.size() + kSizeSlackBytes < *stated) {
      bytes_.fail(fmt::format("the audio file is cut short: it has {} of {} bytes", bytes_.size(),
                              *stated));
    }
    if (container() == SF_FORMAT_OGG && ogg_ends_mid_page(bytes_)) {
      bytes_.fail(
          fmt::format("the audio file is cut short: it breaks off after {} samples", length));
    }
  }

 private:
  unsigned container() const {
    return static_cast<unsigned>(info_.format) & unsigned{SF_FORMAT_TYPEMASK};
  }

  bool is_wav() const { return container() == SF_FORMAT_WAV || container() == SF_FORMAT_WAVEX; }

  /// The samples that a whole file has, if the header says so.
  std::optional<int64_t> promised_length() const {
    // For WAV and SPHERE, libsndfile reports the samples present, whatever the header says.
    if (is_wav()) return wav_header_length();
    if (container() == SF_FORMAT_NIST) return sphere_sample_count(bytes_);
    if (info_.frames == SF_COUNT_MAX) return std::nullopt;
    return info_.frames;
  }

  std::optional<int64_t> wav_header_length() const {
    // A program that writes to a pipe cannot know the size, and states about 2 or 4 GiB.
    constexpr unsigned kLeastPlaceholderBytes = 0x7FFF0000;
    SF_CHUNK_INFO chunk{.id = "data", .id_size = 4, .datalen = 0, .data = nullptr};
    const SF_CHUNK_ITERATOR* found = sf_get_chunk_iterator(handle_.get(), &chunk);
    if (found == nullptr || sf_get_chunk_size(found, &chunk) != SF_ERR_NO_ERROR) {
      return std::nullopt;
    }
    const int64_t bytes_per_second = sf_current_byterate(handle_.get());
    const bool whole_bytes = bytes_per_second > 0 && bytes_per_second % sample_rate() == 0;
    if (!whole_bytes || chunk.datalen >= kLeastPlaceholderBytes) return std::nullopt;
    return chunk.datalen / (bytes_per_second / sample_rate());
  }

  Bytes& bytes_;
  SF_INFO info_;
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> handle_;
  bool pcm_;
};

}  // namespace

Opened open_with_sndfile(Bytes& bytes) {
  // libsndfile keeps the reason for a failed open in a global, which every open overwrites. So
  // opens run side by side, and one that fails is repeated alone.
  static std::shared_mutex opening;
  SF_INFO info{};
  SNDFILE* handle = nullptr;
  {
    const std::shared_lock together(opening);
    handle = try_sndfile(bytes, info);
  }
  if (handle == nullptr) {
    const std::scoped_lock alone(opening);
    handle = try_sndfile(bytes, info);
    if (handle == nullptr) return {.reason = sf_strerror(nullptr)};
  }
  return {.decoder = std::make_unique<SndfileDecoder>(bytes, handle, info)};
}

}  // namespace fairtrain::audio
