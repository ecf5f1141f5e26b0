#include <algorithm>

#include <mpg123.h>

#include "fairtrain/audio/decoders/containers.h"
#include "fairtrain/audio/decoders/decoder.h"
#include "fairtrain/base/error.h"

namespace fairtrain::audio {
namespace {

constexpr int64_t kMp3FrameSamples = 1152;

class Mp3Decoder : public Decoder {
 public:
  explicit Mp3Decoder(Bytes& bytes) : bytes_(bytes) {
    FT_CHECK(handle_, "cannot start libmpg123");
    mpg123_param(handle_.get(), MPG123_ADD_FLAGS,
                 unsigned{MPG123_QUIET} | MPG123_FORCE_FLOAT | MPG123_GAPLESS, 0);
    mpg123_param(handle_.get(), MPG123_REMOVE_FLAGS, MPG123_AUTO_RESAMPLE, 0);
    // Looks for the next frame however long a damaged stretch is.
    mpg123_param(handle_.get(), MPG123_RESYNC_LIMIT, -1, 0);
    // A frame borrows bits from those before it, and from very many at the lowest bit rates.
    mpg123_param(handle_.get(), MPG123_PREFRAMES, 96, 0);
    mpg123_replace_reader_handle(
        handle_.get(),
        [](void* from, void* buffer, size_t count) -> ssize_t {
          return static_cast<Bytes*>(from)->read(buffer, count);
        },
        [](void* from, off_t offset, int whence) -> off_t {
          return static_cast<Bytes*>(from)->seek(offset, whence);
        },
        nullptr);
  }

  /// Counts the frames, which takes no decoding. False if there are none.
  bool open() {
    bytes_.seek(0);
    int encoding = 0;
    if (mpg123_open_handle(handle_.get(), &bytes_) != MPG123_OK ||
        mpg123_getformat(handle_.get(), &sample_rate_, &channels_, &encoding) != MPG123_OK) {
      return false;
    }
    // Later frames are converted to this number of channels. Any rate must stay allowed, since
    // libmpg123 prints its refusal of one even when it is told to be quiet.
    mpg123_format_none(handle_.get());
    const long* rates = nullptr;
    size_t count = 0;
    mpg123_rates(&rates, &count);
    for (const long rate : std::span(rates, count)) {
      mpg123_format(handle_.get(), rate, channels_, encoding);
    }
    if (mp3_states_its_length(bytes_)) promised_ = mpg123_length(handle_.get());
    if (mpg123_scan(handle_.get()) != MPG123_OK) return false;
    length_ = mpg123_length(handle_.get());
    // A few frames too many are chance patterns in a trailing tag. More are a joined-on file.
    if (promised_ > 0 && length_ <= promised_ + 4 * kMp3FrameSamples) {
      length_ = std::min(length_, promised_);
    }
    return length_ >= 0;
  }

  int64_t sample_rate() const override { return sample_rate_; }
  int64_t channels() const override { return channels_; }
  int64_t likely_length() const override { return length_; }
  std::optional<int64_t> quick_length() override { return length_; }

  bool seek(int64_t sample) override {
    position_ = sample;
    return sample <= length_ && mpg123_seek(handle_.get(), sample, SEEK_SET) == sample;
  }

  int64_t read(std::span<float> interleaved) override {
    const int64_t wanted = std::min(std::ssize(interleaved) / channels_, length_ - position_);
    const size_t stride = channels_ * sizeof(float);
    size_t written = 0;
    int status = MPG123_NEW_FORMAT;
    while (wanted > 0 && written == 0 && status == MPG123_NEW_FORMAT) {
      status = mpg123_read(handle_.get(), reinterpret_cast<unsigned char*>(interleaved.data()),
                           wanted * stride, &written);
      if (status == MPG123_NEW_FORMAT) check_rate();
    }
    position_ += written / stride;
    return written / stride;
  }

  void check_complete(int64_t length) override {
    // A stated length may count the frame that states it, or the encoder's padding.
    const int64_t promised = std::max(promised_, length_);
    if (length + 2 * kMp3FrameSamples < promised) fail_cut_short(bytes_, length, promised);
  }

 private:
  void check_rate() {
    long rate = 0;
    mpg123_getformat(handle_.get(), &rate, nullptr, nullptr);
    if (rate == sample_rate_) return;
    bytes_.fail(fmt::format("the MP3 file is damaged, or changes its sample rate, after {:.1f} s",
                            1.0 * position_ / sample_rate_));
  }

  static mpg123_handle* new_handle() {
    // Versions before 1.27 need this once.
    [[maybe_unused]] static const int initialised = mpg123_init();
    return mpg123_new(nullptr, nullptr);
  }

  Bytes& bytes_;
  std::unique_ptr<mpg123_handle, void (*)(mpg123_handle*)> handle_{new_handle(), mpg123_delete};
  long sample_rate_ = 0;
  int channels_ = 0;
  int64_t promised_ = 0;  ///< The length in the Xing or Info frame, or 0.
  int64_t length_ = 0;
  int64_t position_ = 0;
};

}  // namespace

Opened open_with_mpg123(Bytes& bytes) {
  auto decoder = std::make_unique<Mp3Decoder>(bytes);
  if (!decoder->open()) return {.reason = "It begins like an MP3, but has no whole frames."};
  return {.decoder = std::move(decoder)};
}

}  // namespace fairtrain::audio
