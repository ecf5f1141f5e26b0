#include "fairtrain/audio/decoders/decoder.h"

#include "fairtrain/audio/decoders/containers.h"
#include "fairtrain/audio/slice.h"
#include "fairtrain/base/error.h"

namespace fairtrain::audio {

std::unique_ptr<Decoder> open_decoder(Bytes& bytes) {
  const bool is_mp3 = !is_headerless_pcm(bytes) && holds_mp3_frames(bytes);
  Opened usual = is_mp3 ? open_with_mpg123(bytes) : open_with_sndfile(bytes);
  if (usual.decoder) return std::move(usual.decoder);

  Opened ffmpeg = open_with_ffmpeg(bytes);
  if (ffmpeg.decoder) return std::move(ffmpeg.decoder);

  // Only its name tells that a file is an MP3 with something else before the first frame.
  if (!is_mp3 && bytes.extension() == ".mp3") {
    if (Opened late = open_with_mpg123(bytes); late.decoder) return std::move(late.decoder);
  }

  std::string fix = "if it is a recording, convert it to WAV or FLAC";
  if (!ffmpeg.reason.empty()) {
    usual.reason += fmt::format(" M4A, WebM and video need FFmpeg, but {}", ffmpeg.reason);
    fix += ", or install FFmpeg's libraries as docs/install.md describes";
  } else if (parse_slice(bytes.name())) {
    fix = "check the offset and length; the archive must be stored without compression (zip -0)";
  }
  bytes.fail("the file is not readable as audio: " + usual.reason, fix);
}

void fail_cut_short(const Bytes& bytes, int64_t found, int64_t promised) {
  bytes.fail(fmt::format("the audio file is cut short or damaged: it has {} of {} samples", found,
                         promised));
}

}  // namespace fairtrain::audio
