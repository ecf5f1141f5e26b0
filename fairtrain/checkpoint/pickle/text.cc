#include "fairtrain/checkpoint/pickle/text.h"

#include <array>
#include <bit>
#include <cstdint>

namespace fairtrain::checkpoint::pickle {
namespace {

constexpr char32_t kEscapeBase = 0xDC00;

struct Character {
  char32_t code;
  size_t length;  ///< In bytes; 0 if the text does not begin with a UTF-8 sequence.
};

/// Surrogates count as characters, as they do in a pickle.
Character first_character(std::string_view text) {
  static constexpr std::array<char32_t, 5> kLeastCode = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return {lead, 1};
  if (length == 1 || length > 4 || length > text.size()) return {};
  char32_t code = lead & (0x7FU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0U) != 0x80) return {};
    code = code << 6U | (byte & 0x3FU);
  }
  if (code < kLeastCode[length] || code > 0x10FFFF) return {};
  return {code, length};
}

/// Replaces each character from `base` + 0x80 to `base` + 0xFF by its low byte.
std::string narrow(std::string_view text, char32_t base) {
  std::string bytes;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    const bool replaced = code >= base + 0x80 && code <= base + 0xFF;
    bytes += replaced ? static_cast<char>(code - base) : text.front();
    text.remove_prefix(replaced ? length : 1);
  }
  return bytes;
}

}  // namespace

std::string to_python_text(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const auto [code, length] = first_character(bytes);
    if (length > 0 && (code < 0xD800 || code > 0xDFFF)) {
      text += bytes.substr(0, length);
      bytes.remove_prefix(length);
      continue;
    }
    const char32_t escape = kEscapeBase + static_cast<uint8_t>(bytes.front());
    text += {static_cast<char>(0xE0U | escape >> 12U),
             static_cast<char>(0x80U | (escape >> 6U & 0x3FU)),
             static_cast<char>(0x80U | (escape & 0x3FU))};
    bytes.remove_prefix(1);
  }
  return text;
}

std::string from_python_text(std::string text) {
  if (text.find('\xED') == std::string::npos) return text;
  return narrow(text, kEscapeBase);
}

std::string encode_latin1(std::string_view text) { return narrow(text, 0); }

}  // namespace fairtrain::checkpoint::pickle
