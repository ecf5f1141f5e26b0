#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace fairtrain::audio {

/// Some consecutive bytes of a file. fairseq names a recording inside an uncompressed archive so:
/// `archive.zip:OFFSET:LENGTH`.
struct Slice {
  std::filesystem::path file;
  int64_t offset;
  int64_t length;
};

/// What `FILE:OFFSET:LENGTH` means. Nothing for another form, or if a file has that very name.
std::optional<Slice> parse_slice(const std::filesystem::path& name);

/// Whether `name` is an existing file, or a slice of an existing file.
bool file_or_slice_exists(const std::filesystem::path& name);

}  // namespace fairtrain::audio
