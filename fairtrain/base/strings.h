#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// String helpers for ASCII. Other bytes pass through; the folder `text` knows Unicode.
namespace fairtrain {

inline constexpr std::string_view kWhitespace = " \t\n\v\f\r";

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// The parts between separators, empty ones included.
std::vector<std::string_view> split_at(std::string_view text, char separator);

/// The value of a text that holds nothing but a whole number, zero or more.
std::optional<int64_t> parse_non_negative(std::string_view text);

/// The value of a text that holds nothing but a finite number.
std::optional<double> parse_finite(std::string_view text);

}  // namespace fairtrain
