#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "fairtrain/audio/decoders/bytes.h"
#include "fairtrain/audio/decoders/ffmpeg_library.h"

namespace fairtrain::audio {

/// FFmpeg's demuxer over some Bytes, and over nothing else: it opens no other file and no address.
/// FfmpegLibrary must have loaded.
class FfmpegContainer {
 public:
  /// Null if FFmpeg does not recognise the content. Throws UserError for a damaged container, and
  /// for a kind that holds no recording of its own, such as a playlist.
  static std::unique_ptr<FfmpegContainer> open(Bytes& bytes);

  ~FfmpegContainer();
  FfmpegContainer(const FfmpegContainer&) = delete;
  FfmpegContainer& operator=(const FfmpegContainer&) = delete;

  AVFormatContext* context() const { return context_; }

  /// The demuxer's names, separated by commas.
  std::string_view format() const { return context_->iformat->name; }
  bool is_mp4() const { return format().starts_with("mov"); }
  bool is_matroska() const { return format().starts_with("matroska"); }  // WebM too.

  /// The stream of this type that FFmpeg rates best, or null.
  AVStream* best_stream(AVMediaType type) const;

  /// Makes the demuxer skip the packets of every other stream.
  void read_only(const AVStream& stream);

 private:
  explicit FfmpegContainer(Bytes& bytes);

  const FfmpegLibrary& av_ = FfmpegLibrary::get();
  AVIOContext* input_ = nullptr;
  AVFormatContext* context_ = nullptr;
};

/// Frees one of FFmpeg's objects.
struct FfmpegFree {
  void operator()(AVCodecContext* codec) const {
    FfmpegLibrary::get().avcodec_free_context(&codec);
  }
  void operator()(AVFrame* frame) const { FfmpegLibrary::get().av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { FfmpegLibrary::get().av_packet_free(&packet); }
};

template <class T>
using FfmpegPointer = std::unique_ptr<T, FfmpegFree>;

/// The decoder of a stream, or null if FFmpeg cannot decode its format.
FfmpegPointer<AVCodecContext> open_codec(const AVStream& stream);

/// FFmpeg's words for one of its error codes.
std::string ffmpeg_error_text(int code);

}  // namespace fairtrain::audio
