#include "fairtrain/base/printable.h"

#include <algorithm>
#include <cstdint>

#include <fmt/format.h>
#include <unicode/utf8.h>

#include "fairtrain/base/strings.h"

namespace fairtrain {
namespace {

/// Controls, line separators, and the overrides that reorder the rest of a line.
bool steers_terminal(UChar32 point) {
  return point < 0x20 || (point >= 0x7F && point < 0xA0) || (point >= 0x2028 && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069);
}

/// Copies `text`, with `escape(point)` for each character that steers a terminal. A byte that is
/// not UTF-8 becomes `byte_prefix` and two hexadecimal digits.
template <class Escape>
std::string escape_controls(std::string_view text, std::string_view byte_prefix, Escape escape) {
  std::string result;
  while (!text.empty()) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
    const auto most = static_cast<int32_t>(std::min<size_t>(text.size(), U8_MAX_LENGTH));
    int32_t length = 0;
    UChar32 point = 0;
    U8_NEXT(bytes, length, most, point);  // NOLINT(bugprone-*): ICU's macro.
    if (point < 0) {
      length = 1;
      result += fmt::format("{}{:02x}", byte_prefix, bytes[0]);
    } else if (steers_terminal(point)) {
      result += escape(point);
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text, std::string_view allowed) {
  return escape_controls(text, "\\x", [&](UChar32 point) -> std::string {
    if (point >= 0x80) return fmt::format("\\u{:04x}", point);
    const auto letter = static_cast<char>(point);
    if (allowed.find(letter) != allowed.npos) return {letter};
    if (letter == '\n') return "\\n";
    if (letter == '\r') return "\\r";
    if (letter == '\t') return "\\t";
    return fmt::format("\\x{:02x}", point);
  });
}

std::string as_field(std::string_view text, bool for_terminal) {
  if (for_terminal) return printable(text);
  return replace_all(replace_all(replace_all(text, "\n", "\\n"), "\r", "\\r"), "\t", "\\t");
}

std::string printable_json(std::string_view json) {
  return escape_controls(json, "\\\\x", [](UChar32 point) -> std::string {
    // JSON's own strings never hold a raw ASCII control, so this one is layout between them.
    if (point < 0x20) return {static_cast<char>(point)};
    return fmt::format("\\u{:04x}", point);
  });
}

std::string shortened(std::string_view text, size_t most_bytes) {
  if (text.size() <= most_bytes) return std::string(text);
  size_t head = most_bytes / 2, tail = text.size() - most_bytes / 2;
  while (head > 0 && U8_IS_TRAIL(text[head])) --head;
  while (tail < text.size() && U8_IS_TRAIL(text[tail])) ++tail;
  return fmt::format("{} [{} more bytes] {}", text.substr(0, head), tail - head, text.substr(tail));
}

}  // namespace fairtrain
