#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace fairtrain {

/// "1 rank" or "2 ranks". A noun that does not just add an s needs its `plural`.
inline std::string counted(int64_t count, std::string_view noun, std::string_view plural = "") {
  if (count != 1 && !plural.empty()) return fmt::format("{} {}", count, plural);
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace fairtrain
