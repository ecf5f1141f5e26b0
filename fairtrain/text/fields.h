#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

/// Takes a line of text apart. The views point into the argument.
namespace fairtrain::text {

/// The stretches between whitespace. None is empty.
std::vector<std::string_view> split_fields(std::string_view text);

/// The code points of UTF-8 text.
std::vector<std::string_view> split_code_points(std::string_view text);

/// The value of a field that holds nothing but a whole number, zero or more.
std::optional<int64_t> parse_count(std::string_view field);

/// A trimmed line as what comes before its count, and the count. Whitespace, a comma or a semicolon
/// parts them.
std::optional<std::pair<std::string_view, int64_t>> split_off_count(std::string_view line);

}  // namespace fairtrain::text
