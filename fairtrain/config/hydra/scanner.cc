#include "fairtrain/config/hydra/scanner.h"

#include <algorithm>

namespace fairtrain::config {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_among(char c, std::string_view characters) {
  return characters.find(c) != std::string_view::npos;
}

}  // namespace

bool Scanner::at_any(std::string_view characters) const {
  return !done() && is_among(rest_.front(), characters);
}

bool Scanner::accept(std::string_view prefix) {
  if (!at(prefix)) return false;
  take(prefix.size());
  return true;
}

bool Scanner::accept_any(std::string_view characters) {
  if (!at_any(characters)) return false;
  take(1);
  return true;
}

bool Scanner::accept_spaced(std::string_view prefix) {
  Scanner ahead = *this;
  ahead.take_while(kBlanks);
  if (!ahead.accept(prefix)) return false;
  ahead.take_while(kBlanks);
  *this = ahead;
  return true;
}

std::string_view Scanner::take(size_t count) {
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(taken.size());
  return taken;
}

std::string_view Scanner::take_while(std::string_view characters) {
  return take(rest_.find_first_not_of(characters));
}

std::string_view Scanner::take_until(std::string_view characters) {
  return take(rest_.find_first_of(characters));
}

std::optional<char> Scanner::take_unquoted() {
  if (done()) return std::nullopt;
  const char c = rest_.front();
  if (c == '\\' && rest_.size() > 1 && is_among(rest_[1], kEscapable)) return take(2).back();
  const bool in_hydra = is_letter(c) || is_among(c, "0123456789/-\\+.$%*@?|: \t");
  // Hydra refuses the next characters, which have no meaning in its grammar and are common in
  // paths.
  const bool in_paths = static_cast<unsigned char>(c) >= 0x80 || is_among(c, "~=#;");
  if (!in_hydra && !in_paths) return std::nullopt;
  return take(1).front();
}

std::string Scanner::complaint() const {
  return done() ? "it ends too soon" : "unexpected \"" + excerpt(rest_) + '"';
}

bool is_identifier(std::string_view text, std::string_view also) {
  const auto letter = [also](char c) { return is_letter(c) || is_among(c, also); };
  const auto inner = [&](char c) { return letter(c) || c == '-' || is_among(c, kDigits); };
  return !text.empty() && letter(text.front()) && std::all_of(text.begin(), text.end(), inner);
}

std::string excerpt(std::string_view text) {
  size_t length = 200;
  if (text.size() <= length) return std::string(text);
  // Never cut inside a UTF-8 sequence.
  while (length > 0 && (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U) --length;
  return std::string(text.substr(0, length)) + "...";
}

}  // namespace fairtrain::config
