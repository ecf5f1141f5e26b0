#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

/// Reads recordings, telling their formats apart by content. A path may also name a Slice. Any
/// thread may call these functions. A missing, empty, non-audio or cut-short file gives a UserError
/// with the reason.
namespace fairtrain::audio {

/// The extensions that tell the recordings in a folder, videos included, from its other files.
inline constexpr auto kExtensions = std::to_array<std::string_view>(
    {".wav", ".flac", ".mp3",  ".ogg",  ".oga",  ".opus", ".sph", ".aiff", ".aif",  ".au",
     ".caf", ".m4a",  ".pcm",  ".aifc", ".w64",  ".rf64", ".gsm", ".mp2",  ".mpga", ".m4b",
     ".aac", ".webm", ".weba", ".mka",  ".wma",  ".amr",  ".3gp", ".3ga",  ".ac3",  ".ape",
     ".wv",  ".shn",  ".wv1",  ".spx",  ".mp4",  ".m4v",  ".mov", ".mkv",  ".avi",  ".wmv",
     ".flv", ".mpg",  ".mpeg", ".mts",  ".m2ts", ".ogv"});

/// Whether the file's extension is in kExtensions, ignoring case.
bool has_audio_extension(const std::filesystem::path& file);

struct Header {
  int64_t samples;  ///< Per channel, at the file's own rate.
  int64_t sample_rate;
  int64_t channels;
};

/// Reads the header and checks that the file's end is there. Only a file whose header lacks the
/// true length, or that FFmpeg reads, is decoded; the result for a large file is remembered.
Header probe(const std::filesystem::path& file);

/// The mean of the channels at `sample_rate`, with full scale at 1: a 16-bit sample over 32768.
std::vector<float> load(const std::filesystem::path& file, int64_t sample_rate);

/// Exactly the number of samples that `load` gives.
int64_t resampled_length(const Header& header, int64_t sample_rate);

/// Scales a waveform to zero mean and unit variance, as fairseq's `normalize`: biased variance,
/// epsilon 1e-5.
void normalize(std::span<float> samples);

}  // namespace fairtrain::audio
