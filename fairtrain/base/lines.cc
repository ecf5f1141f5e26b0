#include "fairtrain/base/lines.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include <unistd.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"

namespace fairtrain {
namespace {

namespace fs = std::filesystem;

/// The length of the byte-order mark with which a file begins, if any.
size_t mark_bytes(std::string_view start, const fs::path& file) {
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    throw UserError(
        {.what = "this text file is in UTF-16", .where = file.string(), .fix = "save it as UTF-8"});
  }
  return start.starts_with("\xEF\xBB\xBF") ? 3 : 0;
}

/// Keeps a file that is not text, or has lost its line ends, from filling memory.
void refuse_huge_line(size_t bytes, const fs::path& file, int64_t number) {
  constexpr size_t kMostMegabytes = 16;
  if (bytes <= kMostMegabytes << 20U) return;
  throw UserError({.what = fmt::format("a line is longer than the limit of {} MB", kMostMegabytes),
                   .where = fmt::format("{}:{}", file.string(), number),
                   .fix = "check that this is the right file, with one entry on each line"});
}

/// `read_all` hands its argument one block of `file` after another.
template <class ReadAll>
void split_lines(const fs::path& file, const ReadAll& read_all,
                 const std::function<void(const Line&)>& visit) {
  std::string begun;  // The part of a line that earlier blocks held.
  int64_t number = 0, start = 0, read = 0;
  bool after_return = false;
  read_all([&](std::string_view rest) {
    const size_t skipped = read == 0 ? mark_bytes(rest, file) : 0;
    read += std::ssize(rest);
    rest.remove_prefix(skipped);
    while (!rest.empty()) {
      if (std::exchange(after_return, false) && rest.front() == '\n') rest.remove_prefix(1);
      if (begun.empty()) start = read - std::ssize(rest);
      std::string_view text = rest.substr(0, rest.find('\n'));
      text = text.substr(0, text.find('\r'));
      refuse_huge_line(begun.size() + text.size(), file, number + 1);
      if (text.size() == rest.size()) return static_cast<void>(begun += text);
      after_return = rest[text.size()] == '\r';
      rest.remove_prefix(text.size() + 1);
      visit({begun.empty() ? text : std::string_view(begun += text), ++number, start});
      begun.clear();
    }
  });
  if (!begun.empty()) visit({begun, ++number, start});
}

}  // namespace

void scan_lines(const fs::path& file, const std::function<void(const Line&)>& visit) {
  split_lines(file, [&](const auto& take) { read_blocks(file, take); }, visit);
}

void for_each_input_line(const std::function<void(std::string_view, int64_t)>& visit) {
  const auto read_all = [](const auto& take) {
    std::array<char, 65536> block;
    while (const ssize_t count = read(STDIN_FILENO, block.data(), block.size())) {
      if (count < 0 && errno != EINTR)
        throw UserError(
            {.what = fmt::format("cannot read standard input: {}", std::strerror(errno))});
      if (count > 0) take({block.data(), static_cast<size_t>(count)});
    }
  };
  split_lines("standard input", read_all, [&](const Line& line) { visit(line.text, line.number); });
}

void for_each_line(const fs::path& file,
                   const std::function<void(std::string_view, int64_t)>& visit) {
  scan_lines(file, [&](const Line& line) { visit(line.text, line.number); });
}

}  // namespace fairtrain
