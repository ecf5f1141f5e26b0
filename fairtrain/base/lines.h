#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

namespace fairtrain {

struct Line {
  std::string_view text;  ///< Valid during the visit only.
  int64_t number;         ///< The line number, from 1.
  int64_t offset;         ///< The line's byte offset in the file.
};

/// As for_each_line, with each line's place. Holds only a block of the file in memory.
void scan_lines(const std::filesystem::path& file, const std::function<void(const Line&)>& visit);

}  // namespace fairtrain
