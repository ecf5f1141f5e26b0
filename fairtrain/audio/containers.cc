#include "fairtrain/audio/containers.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <string>
#include <string_view>

namespace fairtrain::audio {
namespace {

namespace fs = std::filesystem;

/// Up to `count` bytes from `offset` on.
std::string read_bytes(const fs::path& file, int64_t offset, int64_t count) {
  std::ifstream stream(file, std::ios::binary);
  std::string bytes(count, '\0');
  stream.seekg(offset).read(bytes.data(), count);
  bytes.resize(stream.gcount());
  return bytes;
}

}  // namespace

std::optional<int64_t> sphere_sample_count(const fs::path& file) {
  std::ifstream header(file);
  for (std::string word; header >> word && word != "end_head";) {
    int64_t samples = 0;
    if (word == "sample_count" && header >> word >> samples) return samples;
  }
  return std::nullopt;
}

std::optional<int64_t> stated_file_bytes(const fs::path& file) {
  struct Field {
    std::string_view magic;
    size_t offset;
    size_t bytes;
    bool big_endian;
    int64_t uncounted;  ///< The bytes before those that it counts; for AU, at least so many.
  };
  constexpr auto kFields = std::to_array<Field>({{"RIFF", 4, 4, false, 8},
                                                 {"RF64", 20, 8, false, 8},
                                                 {"riff", 16, 8, false, 0},
                                                 {"FORM", 4, 4, true, 8},
                                                 {".snd", 8, 4, true, 24}});
  const std::string header = read_bytes(file, 0, 28);
  for (const Field& field : kFields) {
    if (!header.starts_with(field.magic) || header.size() < field.offset + field.bytes) continue;
    std::string digits = header.substr(field.offset, field.bytes);
    if (!field.big_endian) std::ranges::reverse(digits);
    // A placeholder is near the largest number that the field can hold.
    if (static_cast<unsigned char>(digits.front()) >= 0x7F) return std::nullopt;
    int64_t size = 0;
    for (const unsigned char digit : digits) size = size * 256 + digit;
    return size + field.uncounted;
  }
  return std::nullopt;
}

bool mp3_states_its_length(const fs::path& file) {
  // An ID3 tag may come first. Its header ends with the size of the rest, seven bits to a byte.
  constexpr int64_t kTagHeaderBytes = 10;
  int64_t first_frame = 0;
  const std::string tag = read_bytes(file, 0, kTagHeaderBytes);
  if (tag.starts_with("ID3") && tag.size() == kTagHeaderBytes) {
    for (const unsigned char byte : tag.substr(6)) first_frame = first_frame * 128 + byte % 128;
    first_frame += kTagHeaderBytes;
  }
  const std::string frame = read_bytes(file, first_frame, 48);
  return frame.find("Xing") != std::string::npos || frame.find("Info") != std::string::npos;
}

bool ogg_ends_mid_page(const fs::path& file) {
  // A page is a header whose last byte counts the segments, a size byte for each, and their data.
  constexpr size_t kHeaderBytes = 27;
  constexpr int64_t kLongestPageBytes = kHeaderBytes + 255 + size_t{255} * 255;
  std::error_code ignored;
  const auto file_bytes = static_cast<int64_t>(fs::file_size(file, ignored));
  const std::string tail =
      read_bytes(file, std::max<int64_t>(file_bytes - kLongestPageBytes, 0), kLongestPageBytes);
  const size_t start = tail.rfind(std::string_view("OggS\0", 5));
  if (start == std::string::npos) return false;
  const std::string_view page = std::string_view(tail).substr(start);
  if (page.size() < kHeaderBytes) return true;
  const size_t segments = static_cast<unsigned char>(page[kHeaderBytes - 1]);
  size_t page_bytes = kHeaderBytes + segments;
  for (const char size : page.substr(kHeaderBytes, segments)) {
    page_bytes += static_cast<unsigned char>(size);
  }
  return page.size() < page_bytes;
}

}  // namespace fairtrain::audio
