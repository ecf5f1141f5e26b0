#include "fairtrain/audio/decoders/decoder.h"

#ifndef FAIRTRAIN_FFMPEG_FOLDER

namespace fairtrain::audio {

Opened open_with_ffmpeg(Bytes& /*bytes*/) { return {.reason = "fairtrain was built without it"}; }

}  // namespace fairtrain::audio

#else

#include <algorithm>
#include <cmath>
#include <vector>

#include "fairtrain/audio/decoders/containers.h"
#include "fairtrain/audio/decoders/ffmpeg_container.h"
#include "fairtrain/base/error.h"

namespace fairtrain::audio {
namespace {

/// A codec needs the frames before a sample to decode it.
constexpr double kPrerollSeconds = 1;

/// A jump of the timestamps within these bounds is a pause in the recording, and becomes silence,
/// so that times match those of a player. A smaller one is jitter, and a larger one a new clock.
constexpr double kLeastGapSeconds = 0.1, kLongestGapSeconds = 60;

/// A stated duration may count the encoder's delay and padding.
constexpr double kDurationSlackSeconds = 0.25;

int channels_of(const AVFrame& frame) {
#if LIBAVUTIL_VERSION_INT >= AV_VERSION_INT(57, 28, 100)
  return frame.ch_layout.nb_channels;
#else
  return frame.channels;
#endif
}

/// Appends a frame's samples as `(sample - zero) * scale`, with the channels interleaved.
template <class Sample>
void append_samples(const AVFrame& frame, bool planar, float zero, float scale,
                    std::vector<float>& interleaved) {
  const int64_t channels = channels_of(frame), first = std::ssize(interleaved);
  interleaved.resize(first + frame.nb_samples * channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const auto* plane = reinterpret_cast<const Sample*>(frame.extended_data[planar ? channel : 0]);
    for (int64_t i = 0; i < frame.nb_samples; ++i) {
      const auto sample = static_cast<float>(plane[planar ? i : i * channels + channel]);
      interleaved[first + i * channels + channel] = (sample - zero) * scale;
    }
  }
}

class FfmpegDecoder : public Decoder {
 public:
  FfmpegDecoder(Bytes& bytes, std::unique_ptr<FfmpegContainer> container)
      : bytes_(bytes), container_(std::move(container)) {}

  /// Decodes the first frame, since a header can misstate the rate and channels, as HE-AAC's does.
  void open() {
    choose_stream();
    FT_CHECK(packet_ && frame_, "cannot start FFmpeg");
    codec_ = open_codec(*stream_);
    if (!codec_) {
      bytes_.fail(fmt::format("FFmpeg cannot decode the sound, which is in the format '{}'",
                              av_.avcodec_get_name(stream_->codecpar->codec_id)));
    }
    if (!receive_frame()) bytes_.fail("the audio file has a header but no samples");
    sample_rate_ = frame_->sample_rate;
    channels_ = channels_of(*frame_);
    if (sample_rate_ <= 0 || channels_ <= 0) bytes_.fail("the audio file states no sample rate");
    start_seconds_ = frame_seconds();
    hold_frame();
  }

  int64_t sample_rate() const override { return sample_rate_; }
  int64_t channels() const override { return channels_; }
  int64_t likely_length() const override { return 0; }
  std::optional<int64_t> quick_length() override { return std::nullopt; }

  bool seek(int64_t sample) override {
    const int64_t landed = jump_before(sample);
    if (landed < 0 || landed > sample) return false;
    for (int64_t left = (sample - landed) * channels_; left > 0;) {
      if (!refill()) return false;
      const int64_t skipped = std::min(left, std::ssize(held_) - taken_);
      taken_ += skipped;
      left -= skipped;
    }
    return true;
  }

  int64_t read(std::span<float> interleaved) override {
    if (!refill()) return 0;
    const int64_t length =
        std::min(std::ssize(interleaved), std::ssize(held_) - taken_) / channels_;
    std::copy_n(held_.begin() + taken_, length * channels_, interleaved.begin());
    taken_ += length * channels_;
    return length;
  }

  void check_complete(int64_t length) override {
    if (container_->format() == "nistsphere") {
      const std::optional<int64_t> promised = sphere_sample_count(bytes_);
      if (promised && length < *promised) fail_cut_short(bytes_, length, *promised);
    }
    const double reached = std::max(last_packet_seconds_, 1.0 * length / sample_rate_);
    if (const double stated = stated_seconds(); reached + kDurationSlackSeconds < stated) {
      bytes_.fail(fmt::format("the audio file is cut short or damaged: it has {:.2f} of {:.2f} s",
                              reached, stated));
    }
  }

 private:
  /// The duration in the header, or 0 for the formats in which FFmpeg only estimates it.
  double stated_seconds() const {
    if (container_->is_mp4()) return stream_->duration * av_q2d(stream_->time_base);
    if (container_->is_matroska()) return 1.0 * container_->context()->duration / AV_TIME_BASE;
    return 0;
  }

  void choose_stream() {
    // MP4 and Matroska name their streams in the header. Looking further would decode pictures.
    if (!container_->is_mp4() && !container_->is_matroska()) {
      av_.avformat_find_stream_info(container_->context(), nullptr);
    }
    stream_ = container_->best_stream(AVMEDIA_TYPE_AUDIO);
    if (stream_ == nullptr) bytes_.fail("the file has no sound track", "leave it out");
    // Matroska's duration is that of its longest stream, so there the packets of all are needed.
    if (!container_->is_matroska()) container_->read_only(*stream_);
  }

  /// Gives the codec the stream's next packet, or tells it that there is none.
  int send_packet() {
    while (av_.av_read_frame(container_->context(), packet_.get()) >= 0) {
      const AVStream* stream = container_->context()->streams[packet_->stream_index];
      if (packet_->pts != AV_NOPTS_VALUE) {
        const double end = (1.0 * packet_->pts + packet_->duration) * av_q2d(stream->time_base);
        last_packet_seconds_ = std::max(last_packet_seconds_, end);
      }
      const bool ours = stream == stream_ && packet_->size > 0;
      const int status = ours ? av_.avcodec_send_packet(codec_.get(), packet_.get()) : 0;
      av_.av_packet_unref(packet_.get());
      if (ours) return status;
    }
    return av_.avcodec_send_packet(codec_.get(), nullptr);
  }

  /// Fills `frame_`. False at the end.
  bool receive_frame() {
    for (bool damaged = false;;) {
      int status = av_.avcodec_receive_frame(codec_.get(), frame_.get());
      if (status == 0 && damaged && settled_) {
        bytes_.fail(fmt::format("the audio file is damaged after {:.1f} s",
                                end_seconds_.value_or(0) - start_seconds_.value_or(0)));
      }
      if (status == AVERROR(EAGAIN)) {
        status = send_packet();
      } else if (status == 0) {
        return settled_ = true;
      }
      if (status == AVERROR_EOF) return false;
      // A broadcast or a stream may begin or end inside a packet, so only the middle must decode.
      if (status < 0 && ++failures_ > kMostFailures) {
        bytes_.fail(fmt::format("the audio file is damaged ({})", ffmpeg_error_text(status)));
      }
      damaged = damaged || status < 0;
    }
  }

  std::optional<double> frame_seconds() const {
    if (frame_->best_effort_timestamp == AV_NOPTS_VALUE) return std::nullopt;
    return frame_->best_effort_timestamp * av_q2d(stream_->time_base);
  }

  /// Moves `frame_` into `held_`, after the silence of any pause before it.
  void hold_frame() {
    if (frame_->sample_rate != sample_rate_ || channels_of(*frame_) != channels_) {
      bytes_.fail("the sound changes its sample rate or its number of channels midway",
                  "convert it to WAV or FLAC, for example with ffmpeg");
    }
    held_.clear();
    taken_ = 0;
    const std::optional<double> begin = frame_seconds();
    if (const double gap = begin && end_seconds_ ? *begin - *end_seconds_ : 0;
        gap >= kLeastGapSeconds && gap <= kLongestGapSeconds) {
      held_.resize(std::llround(gap * sample_rate_) * channels_);
    }
    end_seconds_ = begin;
    if (begin) *end_seconds_ += 1.0 * frame_->nb_samples / sample_rate_;

    const auto own = static_cast<AVSampleFormat>(frame_->format);
    const AVSampleFormat packed = av_.av_get_packed_sample_fmt(own);
    const bool planar = packed != own;
    switch (packed) {
      case AV_SAMPLE_FMT_U8:
        return append_samples<uint8_t>(*frame_, planar, 128, 0x1p-7, held_);
      case AV_SAMPLE_FMT_S16:
        return append_samples<int16_t>(*frame_, planar, 0, 0x1p-15, held_);
      case AV_SAMPLE_FMT_S32:
        return append_samples<int32_t>(*frame_, planar, 0, 0x1p-31, held_);
      case AV_SAMPLE_FMT_FLT:
        return append_samples<float>(*frame_, planar, 0, 1, held_);
      case AV_SAMPLE_FMT_DBL:
        return append_samples<double>(*frame_, planar, 0, 1, held_);
      default:
        bytes_.fail("the audio file has samples of an unsupported type");
    }
  }

  /// Makes sure that `held_` has samples left. False at the end.
  bool refill() {
    while (taken_ == std::ssize(held_)) {
      if (!receive_frame()) return false;
      hold_frame();
    }
    return true;
  }

  /// Jumps by timestamp to a little before `sample`, where the container has an index. Returns the
  /// number of the sample that is now next, or -1. Matroska's times are rounded to milliseconds.
  int64_t jump_before(int64_t sample) {
    const double seconds = 1.0 * sample / sample_rate_ - kPrerollSeconds;
    const bool indexed = container_->is_mp4() || container_->is_matroska();
    if (!indexed || !start_seconds_ || seconds < kPrerollSeconds) return 0;
    // No stream is named, since Matroska indexes a video by its pictures alone.
    const int64_t target = std::llround((*start_seconds_ + seconds) * AV_TIME_BASE);
    if (av_.av_seek_frame(container_->context(), -1, target, AVSEEK_FLAG_BACKWARD) < 0) return 0;
    av_.avcodec_flush_buffers(codec_.get());
    settled_ = false;
    end_seconds_.reset();
    if (!receive_frame() || !frame_seconds()) return -1;
    const double landed = *frame_seconds() - *start_seconds_;
    hold_frame();
    // If the jump landed inside a pause, the silence up to the frame is part of the recording.
    const int64_t first = std::llround(landed * sample_rate_);
    if (first <= sample || first - sample > kLongestGapSeconds * sample_rate_) return first;
    held_.insert(held_.begin(), (first - sample) * channels_, 0.0F);
    return sample;
  }

  static constexpr int kMostFailures = 100;

  const FfmpegLibrary& av_ = FfmpegLibrary::get();
  Bytes& bytes_;
  std::unique_ptr<FfmpegContainer> container_;
  AVStream* stream_ = nullptr;
  FfmpegPointer<AVCodecContext> codec_;
  FfmpegPointer<AVPacket> packet_{av_.av_packet_alloc()};
  FfmpegPointer<AVFrame> frame_{av_.av_frame_alloc()};

  int64_t sample_rate_ = 0;
  int64_t channels_ = 0;
  std::optional<double> start_seconds_;  ///< The timestamp of sample 0.
  std::optional<double> end_seconds_;    ///< The timestamp at which the last frame ended.
  double last_packet_seconds_ = 0;
  bool settled_ = false;  ///< Whether a frame has decoded since the start or the jump.
  int failures_ = 0;
  std::vector<float> held_;  ///< Decoded samples, of which the first `taken_` have been read.
  int64_t taken_ = 0;
};

}  // namespace

Opened open_with_ffmpeg(Bytes& bytes) {
  if (const std::string& problem = FfmpegLibrary::get().problem; !problem.empty()) {
    return {.reason = problem};
  }
  std::unique_ptr<FfmpegContainer> container = FfmpegContainer::open(bytes);
  if (!container) return {};
  auto decoder = std::make_unique<FfmpegDecoder>(bytes, std::move(container));
  decoder->open();
  return {.decoder = std::move(decoder)};
}

}  // namespace fairtrain::audio

#endif
