#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

namespace fairtrain {

/// Calls `visit(line, number)` for each line of a text file, numbered from 1, without its line
/// end (LF, CRLF or CR) or a UTF-8 byte-order mark. Throws UserError for an unreadable or UTF-16
/// file.
void for_each_line(const std::filesystem::path& file,
                   const std::function<void(std::string_view, int64_t)>& visit);

/// As for_each_line, on standard input. Each line is visited as soon as it has come.
void for_each_input_line(const std::function<void(std::string_view, int64_t)>& visit);

struct Line {
  std::string_view text;  ///< Valid during the visit only.
  int64_t number;         ///< The line number, from 1.
  int64_t offset;         ///< The line's byte offset in the file.
};

/// As for_each_line, with each line's place. Holds only a block of the file in memory.
void scan_lines(const std::filesystem::path& file, const std::function<void(const Line&)>& visit);

}  // namespace fairtrain
