#include "fairtrain/audio/slice.h"

#include <string_view>

#include "fairtrain/base/strings.h"

namespace fairtrain::audio {
namespace {

/// Removes ":NUMBER" from the end of `text`, and returns the number.
std::optional<int64_t> take_last_number(std::string_view& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::optional<int64_t> number = parse_non_negative(text.substr(colon + 1));
  if (number) text = text.substr(0, colon);
  return number;
}

}  // namespace

std::optional<Slice> parse_slice(const std::filesystem::path& name) {
  std::string_view text = name.native();
  const std::optional<int64_t> length = take_last_number(text);
  const std::optional<int64_t> offset = length ? take_last_number(text) : std::nullopt;
  std::error_code ignored;
  if (!offset || std::filesystem::exists(name, ignored)) return std::nullopt;
  return Slice{.file = text, .offset = *offset, .length = *length};
}

bool file_or_slice_exists(const std::filesystem::path& name) {
  const std::optional<Slice> slice = parse_slice(name);
  std::error_code ignored;
  return std::filesystem::exists(slice ? slice->file : name, ignored);
}

}  // namespace fairtrain::audio
