#include "fairtrain/audio/video.h"

#include <algorithm>

#include <fmt/format.h>

#include "fairtrain/audio/decoders/bytes.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"

#ifdef FAIRTRAIN_FFMPEG_FOLDER
#include "fairtrain/audio/decoders/ffmpeg_container.h"
#include "fairtrain/audio/decoders/grey_picture.h"
#endif

namespace fairtrain::audio {
namespace {

[[noreturn]] void refuse_without_ffmpeg(const std::filesystem::path& file,
                                        std::string_view reason) {
  throw UserError({fmt::format("video needs FFmpeg, but {}", reason), file.string(),
                   "install FFmpeg's libraries as docs/install.md describes"});
}

#ifndef FAIRTRAIN_FFMPEG_FOLDER

GreyVideo read_video(const std::filesystem::path& file, bool /*decode*/) {
  refuse_without_ffmpeg(file, "fairtrain was built without it");
}

#else

/// One pass over a file's pictures.
class VideoReader {
 public:
  explicit VideoReader(const std::filesystem::path& file)
      : bytes_(file, "video"), container_(FfmpegContainer::open(bytes_)) {}

  /// Without `decode` it only counts the frames.
  GreyVideo read(bool decode) {
    FT_CHECK(packet_ != nullptr && picture_ != nullptr, "cannot start FFmpeg");
    choose_stream();
    if (decode) start_decoding();
    int64_t packets = 0;
    for (; av_.av_read_frame(container_->context(), packet_.get()) >= 0;
         av_.av_packet_unref(packet_.get())) {
      if (packet_->stream_index != stream_->index || packet_->size == 0) continue;
      if (has_flag(AV_PKT_FLAG_CORRUPT)) fail_damaged();
      ++packets;
      if (decode) {
        decode_packet(packet_.get());
      } else if (!has_flag(AV_PKT_FLAG_DISCARD)) {
        ++video_.header.frames;
      }
    }
    if (decode) decode_packet(nullptr);
    check_complete(packets);
    return std::move(video_);
  }

 private:
  bool has_flag(unsigned flag) const { return (static_cast<unsigned>(packet_->flags) & flag) != 0; }

  [[noreturn]] void fail_damaged() const {
    bytes_.fail(
        fmt::format("the video is cut short or damaged after {} frames", video_.header.frames));
  }

  void choose_stream() {
    if (!container_)
      bytes_.fail("the file is not readable as video", "name a video, such as an MP4 file");
    // An MP4's header says all that is needed, and looking further would decode pictures twice.
    if (!container_->is_mp4()) av_.avformat_find_stream_info(container_->context(), nullptr);
    stream_ = container_->best_stream(AVMEDIA_TYPE_VIDEO);
    if (stream_ == nullptr)
      bytes_.fail("the file has no pictures", "name a video, such as an MP4 file");
    container_->read_only(*stream_);
    const AVRational rate =
        stream_->avg_frame_rate.num > 0 ? stream_->avg_frame_rate : stream_->r_frame_rate;
    if (rate.num <= 0 || rate.den <= 0) bytes_.fail("the video states no frame rate");
    video_.header = {.width = stream_->codecpar->width,
                     .height = stream_->codecpar->height,
                     .frames_per_second = av_q2d(rate)};
  }

  void start_decoding() {
    codec_ = open_codec(*stream_);
    if (!codec_) {
      bytes_.fail(fmt::format("FFmpeg cannot decode the pictures, which are in the format '{}'",
                              av_.avcodec_get_name(stream_->codecpar->codec_id)));
    }
  }

  /// Null tells the codec to give the pictures that it has held back.
  void decode_packet(const AVPacket* packet) {
    int status = av_.avcodec_send_packet(codec_.get(), packet);
    while (status >= 0 && (status = av_.avcodec_receive_frame(codec_.get(), picture_.get())) == 0)
      keep_picture();
    if (status != AVERROR(EAGAIN) && status != AVERROR_EOF) fail_damaged();
  }

  void keep_picture() {
    VideoHeader& header = video_.header;
    if (picture_->decode_error_flags != 0) fail_damaged();
    if (header.frames == 0) {
      header.width = picture_->width;
      header.height = picture_->height;
    } else if (header.width != picture_->width || header.height != picture_->height) {
      bytes_.fail("the video changes its size midway");
    }
    const int64_t area = header.width * header.height;
    video_.pixels.resize((header.frames + 1) * area);
    if (!convert_to_grey(*picture_, video_.pixels.data() + header.frames * area)) {
      bytes_.fail("the video's pixel format is not supported",
                  "convert it to H.264, for example with ffmpeg");
    }
    ++header.frames;
  }

  /// MP4 and AVI state their number of frames, and Matroska the duration of its longest track.
  void check_complete(int64_t packets) const {
    const AVFormatContext& context = *container_->context();
    int64_t stated = stream_->nb_frames;
    if (container_->is_matroska() && context.nb_streams == 1 && context.duration > 0) {
      stated = static_cast<int64_t>(video_.header.frames_per_second *
                                    static_cast<double>(context.duration) / AV_TIME_BASE) -
               1;
    }
    // An edit list may leave frames of an MP4 out on purpose, and then its duration tells.
    const double seconds = static_cast<double>(stream_->duration) * av_q2d(stream_->time_base);
    const bool edited = container_->is_mp4() && static_cast<double>(packets) + 0.5 >=
                                                    seconds * video_.header.frames_per_second;
    if (packets < stated && !edited) {
      bytes_.fail(fmt::format("the video is cut short or damaged: it has {} of {} frames", packets,
                              stated));
    }
    if (video_.header.frames == 0) bytes_.fail("the video has a header but no frames");
  }

  const FfmpegLibrary& av_ = FfmpegLibrary::get();
  Bytes bytes_;
  std::unique_ptr<FfmpegContainer> container_;
  AVStream* stream_ = nullptr;
  FfmpegPointer<AVCodecContext> codec_;
  FfmpegPointer<AVPacket> packet_{av_.av_packet_alloc()};
  FfmpegPointer<AVFrame> picture_{av_.av_frame_alloc()};
  GreyVideo video_;
};

GreyVideo read_video(const std::filesystem::path& file, bool decode) {
  if (const std::string& problem = FfmpegLibrary::get().problem; !problem.empty())
    refuse_without_ffmpeg(file, problem);
  return VideoReader(file).read(decode);
}

#endif

}  // namespace

bool has_video_extension(const std::filesystem::path& file) {
  return std::ranges::count(kVideoExtensions, lower_case(file.extension().native())) > 0;
}

VideoHeader probe_video(const std::filesystem::path& file) {
  return read_video(file, /*decode=*/false).header;
}

GreyVideo load_video(const std::filesystem::path& file) {
  return read_video(file, /*decode=*/true);
}

}  // namespace fairtrain::audio
