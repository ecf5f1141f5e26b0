#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "fairtrain/config/value.h"

/// Which unquoted text is a number, a boolean or null. YAML and overrides disagree. In both, an
/// integer that does not fit 64 bits stays text.
namespace fairtrain::config {

/// YAML 1.1's rules as OmegaConf amends them: `010` is 8, `yes` is true, `1e-5` is a number.
Value::Data yaml_scalar(std::string_view text);

/// The rules of overrides and resolver arguments: `010` and `yes` are text, `inf` is a number.
Value::Data override_scalar(std::string_view text);

/// Text that is known to be meant as a number, read as Python's `int` and `float` do.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);

/// The content of an integer or a floating-point value.
std::optional<double> as_number(const Value& value);

/// `number` without its fraction, if that fits 64 bits.
std::optional<int64_t> whole_part(double number);

}  // namespace fairtrain::config
