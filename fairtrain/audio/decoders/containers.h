#pragma once

#include <cstdint>
#include <optional>

#include "fairtrain/audio/decoders/bytes.h"

/// What a file's bytes say about its format and length, where no decoder passes it on.
namespace fairtrain::audio {

/// A .pcm file has no header, and holds 16-bit mono at 16 kHz. A WAV may have been given the name.
bool is_headerless_pcm(Bytes& bytes);

/// The `sample_count` of a NIST SPHERE header.
std::optional<int64_t> sphere_sample_count(Bytes& bytes);

/// The size in bytes that a WAV, RF64, Wave64, AIFF or AU file says it has. Nothing for another
/// kind, or for the placeholder of a program that wrote to a pipe.
std::optional<int64_t> stated_file_bytes(Bytes& bytes);

/// Whether an MPEG audio frame follows the ID3 tags, if any, or a WAV header announces MP3.
bool holds_mp3_frames(Bytes& bytes);

/// Whether an MP3 file has a Xing or Info frame. Without one its length is an estimate.
bool mp3_states_its_length(Bytes& bytes);

/// Whether an Ogg file ends in the middle of a page.
bool ogg_ends_mid_page(Bytes& bytes);

}  // namespace fairtrain::audio
