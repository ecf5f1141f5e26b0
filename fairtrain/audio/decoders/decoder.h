#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "fairtrain/audio/decoders/bytes.h"

namespace fairtrain::audio {

/// One library's view of a recording. None prints anything. Lengths count samples per channel, and
/// every member may throw UserError.
class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual int64_t sample_rate() const = 0;
  virtual int64_t channels() const = 0;

  /// What the header says or suggests, for reserving memory. It may be wrong, or 0.
  virtual int64_t likely_length() const = 0;

  /// The true length, where that takes no decoding of the whole. Nothing can be read afterwards.
  virtual std::optional<int64_t> quick_length() = 0;

  /// Makes `sample` the next to be read. May be called once, before any read. False on failure.
  virtual bool seek(int64_t sample) = 0;

  /// Decodes the next samples, with the channels interleaved. Returns their length; 0 at the end.
  virtual int64_t read(std::span<float> interleaved) = 0;

  /// Throws if the recording, which turned out to have `length` samples, has lost its end.
  virtual void check_complete(int64_t length) = 0;
};

/// The decoder that suits the content. `bytes` must outlive it. Throws UserError if there is none.
std::unique_ptr<Decoder> open_decoder(Bytes& bytes);

/// A library's answer when it is offered a recording: a decoder, or else the reason why not.
struct Opened {
  std::unique_ptr<Decoder> decoder;
  std::string reason;
};

/// WAV, FLAC, Ogg, SPHERE and the other formats of libsndfile, and headerless .pcm.
Opened open_with_sndfile(Bytes& bytes);

/// MP3 and MP2. libsndfile uses libmpg123 too, but lets it print, and stops reading at a length
/// that may be a guess.
Opened open_with_mpg123(Bytes& bytes);

/// The best sound track of an M4A, WebM, video or the like. The reason is empty if FFmpeg was asked
/// and knows no such container. Throws UserError if it knows the container and cannot read it.
Opened open_with_ffmpeg(Bytes& bytes);

/// Throws the UserError for a recording with `found` of its `promised` samples.
[[noreturn]] void fail_cut_short(const Bytes& bytes, int64_t found, int64_t promised);

}  // namespace fairtrain::audio
