#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fairtrain::config {

inline constexpr std::string_view kDigits = "0123456789";
inline constexpr std::string_view kBlanks = " \t";
/// What a backslash escapes in an unquoted value.
inline constexpr std::string_view kEscapable = "\\()[]{}:=, \t";

/// A position in a text, with the lexical rules that overrides and interpolations share.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }
  bool done() const { return rest_.empty(); }
  bool at(std::string_view prefix) const { return rest_.starts_with(prefix); }
  bool at_any(std::string_view characters) const;

  /// Steps over `prefix` if it comes next.
  bool accept(std::string_view prefix);
  /// Steps over one of `characters` if it comes next.
  bool accept_any(std::string_view characters);
  /// accept(), also skipping any blanks on both sides.
  bool accept_spaced(std::string_view prefix);

  std::string_view take(size_t count);
  std::string_view take_while(std::string_view characters);
  std::string_view take_until(std::string_view characters);

  /// The next character of an unquoted value, unescaped, or nothing at the value's end.
  std::optional<char> take_unquoted();

  /// "unexpected ..." for whatever comes next, for messages.
  std::string complaint() const;

 private:
  std::string_view rest_;
};

/// Whether `text` is a letter or `_`, then letters, digits, `_` and `-`. Characters of `also` count
/// as letters.
bool is_identifier(std::string_view text, std::string_view also = "");

/// `text`, cut short if it would swamp a message.
std::string excerpt(std::string_view text);

}  // namespace fairtrain::config
