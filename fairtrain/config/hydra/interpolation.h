#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/config/value.h"

/// The syntax of OmegaConf's `${...}`. resolver.h gives it a meaning.
namespace fairtrain::config {

struct Expression {
  enum class Kind {
    kLiteral,    ///< `literal`.
    kText,       ///< The parts, each as text, joined.
    kReference,  ///< `${a.b}`: the parts, joined, are the key.
    kCall,       ///< `${name:x,y}`: a kReference that spells the name, then the arguments.
    kList,       ///< The parts are the items.
    kMap,        ///< The parts are keys and values in turn.
  };

  Kind kind = Kind::kLiteral;
  Value literal;
  std::vector<Expression> parts;
};

/// Whether `value` is a string with "${" in it.
bool is_interpolation(const Value& value);

/// The string value that resolves to `text`.
std::string escape_interpolations(std::string_view text);

/// Parses the string value of `key`. Throws UserError, at `where`.
Expression parse_interpolation(std::string_view text, std::string_view key,
                               const std::string& where);

/// parse_interpolation() for text that is written like a resolver's argument, such as `[1, ${a}]`.
Expression parse_argument(std::string_view text, std::string_view key, const std::string& where);

/// Throws UserError if an interpolation under `value`, whose path is `key`, is malformed.
void check_interpolations(const Value& value, const std::string& key);

/// Adds the first key of each path that a well-formed interpolation under `value` names.
void collect_references(const Value& value, std::set<std::string>& names);

}  // namespace fairtrain::config
