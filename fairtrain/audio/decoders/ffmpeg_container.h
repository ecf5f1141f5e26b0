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

 private:
  explicit FfmpegContainer(Bytes& bytes);

  const FfmpegLibrary& av_ = FfmpegLibrary::get();
  AVIOContext* input_ = nullptr;
  AVFormatContext* context_ = nullptr;
};

/// FFmpeg's words for one of its error codes.
std::string ffmpeg_error_text(int code);

}  // namespace fairtrain::audio
