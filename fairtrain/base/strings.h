#pragma once

#include <string>
#include <string_view>

/// String helpers for ASCII. Other bytes pass through; the folder `text` knows Unicode.
namespace fairtrain {

inline constexpr std::string_view kWhitespace = " \t\n\v\f\r";

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

}  // namespace fairtrain
