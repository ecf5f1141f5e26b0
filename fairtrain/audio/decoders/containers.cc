#include "fairtrain/audio/decoders/containers.h"

#include <algorithm>
#include <array>
#include <sstream>
#include <string>
#include <string_view>

namespace fairtrain::audio {
namespace {

/// The offset of what follows the ID3 tags at a file's start.
int64_t end_of_id3_tags(Bytes& bytes) {
  // A tag's header ends with the size of the rest, seven bits to a byte.
  constexpr int64_t kTagHeaderBytes = 10;
  for (int64_t offset = 0;;) {
    const std::string tag = bytes.peek(offset, kTagHeaderBytes);
    if (!tag.starts_with("ID3") || tag.size() < kTagHeaderBytes) return offset;
    int64_t size = 0;
    for (const unsigned char byte : tag.substr(6)) size = size * 128 + byte % 128;
    offset += kTagHeaderBytes + size;
  }
}

}  // namespace

bool is_headerless_pcm(Bytes& bytes) {
  return bytes.extension() == ".pcm" && bytes.peek(0, 4) != "RIFF";
}

std::optional<int64_t> sphere_sample_count(Bytes& bytes) {
  constexpr int64_t kLongestHeaderBytes = 8192;
  std::istringstream header(bytes.peek(0, kLongestHeaderBytes));
  for (std::string word; header >> word && word != "end_head";) {
    int64_t samples = 0;
    if (word == "sample_count" && header >> word >> samples) return samples;
  }
  return std::nullopt;
}

std::optional<int64_t> stated_file_bytes(Bytes& bytes) {
  struct Field {
    std::string_view magic;
    size_t offset;
    size_t bytes;
    bool big_endian;
    int64_t uncounted;  ///< Leading bytes that the size leaves out; a minimum for AU.
  };
  constexpr auto kFields = std::to_array<Field>({{"RIFF", 4, 4, false, 8},
                                                 {"RF64", 20, 8, false, 8},
                                                 {"riff", 16, 8, false, 0},
                                                 {"FORM", 4, 4, true, 8},
                                                 {".snd", 8, 4, true, 24}});
  const std::string header = bytes.peek(0, 28);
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

bool holds_mp3_frames(Bytes& bytes) {
  const std::string start = bytes.peek(end_of_id3_tags(bytes), 22);
  if (start.size() < 22) return false;
  if (start.starts_with("RIFF")) {
    return start.substr(8, 8) == "WAVEfmt " && start.ends_with(std::string_view("\x55\0", 2));
  }
  // Eleven set bits, then a version and a layer. AAC begins alike, but with the reserved layer 0.
  const unsigned second = static_cast<unsigned char>(start[1]);
  return start[0] == '\xFF' && second >= 0xE0 && (second & 0x18U) != 0x08 && (second & 0x06U) != 0;
}

bool mp3_states_its_length(Bytes& bytes) {
  const std::string frame = bytes.peek(end_of_id3_tags(bytes), 48);
  return frame.find("Xing") != std::string::npos || frame.find("Info") != std::string::npos;
}

bool ogg_ends_mid_page(Bytes& bytes) {
  // A page is a header whose last byte counts the segments, a size byte for each, and their data.
  constexpr size_t kHeaderBytes = 27;
  constexpr int64_t kLongestPageBytes = kHeaderBytes + 255 + size_t{255} * 255;
  const std::string tail =
      bytes.peek(std::max<int64_t>(bytes.size() - kLongestPageBytes, 0), kLongestPageBytes);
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
