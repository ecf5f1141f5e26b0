#pragma once

#include <optional>
#include <string>

#include "fairtrain/config/value.h"

/// From what a user wrote to the type of an option, as leniently as fairseq's users expect.
namespace fairtrain::config {

enum class Scalar { kBoolean, kInteger, kNumber, kText };

struct OptionType {
  Scalar scalar;
  bool list = false;
};

/// The type's name for messages, such as "integer" or "list of numbers".
std::string type_name(OptionType type);

/// `value` as exactly `type`, if it can be read as one.
std::optional<Value> convert(const Value& value, OptionType type);

/// Whether two values would be the same as an option of some type, like `3e-5` and `[0.00003]`.
bool equivalent(const Value& a, const Value& b);

}  // namespace fairtrain::config
