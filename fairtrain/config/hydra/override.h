#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "fairtrain/config/value.h"

/// The grammar of the command line's `key=value` arguments.
namespace fairtrain::config {

/// Several values for one key, of which each job takes one.
struct Sweep {
  enum class Kind { kChoice, kRange, kInterval, kGlob };

  Kind kind = Kind::kChoice;
  /// The choices; a range's start, stop and step; an interval's ends; or two lists of patterns,
  /// those to include and those to exclude.
  Value::List values;
  /// Written as `a,b`, which the user may have meant as a list or as text.
  bool bare = false;
  bool shuffled = false;
};

/// What follows the `=`, or is passed to a function: `sweep` if there is one, else `value`.
struct Element {
  Value value;
  std::optional<Sweep> sweep;
};

struct Override : Element {
  enum class Action { kAssign, kAdd, kAddOrAssign, kDelete };

  /// The whole override, as it was typed.
  std::string text;
  Action action = Action::kAssign;
  /// A dotted key, or a config group such as `model/encoder`.
  std::string key;
  /// What follows an `@`.
  std::optional<std::string> package;

  /// `key`, with `@package` if there is one.
  std::string target() const { return package ? key + '@' + *package : key; }

  /// All that precedes the `=`.
  std::string head() const { return text.substr(0, text.find('=')); }

  /// Throws a UserError about this override.
  [[noreturn]] void refuse(std::string what, std::string fix) const;
};

/// Parses one override. Its value has `text` as its origin, and is null for `~key`. Throws
/// UserError.
Override parse_override(std::string_view text);

/// Text that parse_override reads, after a `=`, as `value`.
std::string to_override_text(const Value& value);

}  // namespace fairtrain::config
