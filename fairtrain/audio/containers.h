#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

/// What a file's bytes say about its length, where libsndfile does not pass it on.
namespace fairtrain::audio {

/// The `sample_count` of a NIST SPHERE header.
std::optional<int64_t> sphere_sample_count(const std::filesystem::path& file);

/// The size in bytes that a WAV, RF64, Wave64, AIFF or AU file says it has. Nothing for another
/// kind, or for the placeholder of a program that wrote to a pipe.
std::optional<int64_t> stated_file_bytes(const std::filesystem::path& file);

/// Whether an MP3 file has a Xing or Info frame. Without one its length is an estimate.
bool mp3_states_its_length(const std::filesystem::path& file);

/// Whether an Ogg file ends in the middle of a page.
bool ogg_ends_mid_page(const std::filesystem::path& file);

}  // namespace fairtrain::audio
