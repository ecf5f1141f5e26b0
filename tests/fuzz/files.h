#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include <unistd.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"

namespace fairtrain::fuzz {

/// Writes `content` into this process's temporary folder, and returns the file's path.
inline std::filesystem::path file_of(std::string_view name, std::string_view content) {
  const auto folder =
      std::filesystem::temp_directory_path() / fmt::format("fairtrain-fuzz-{}", getpid());
  std::filesystem::create_directories(folder);
  std::ofstream(folder / name, std::ios::binary) << content;
  return folder / name;
}

/// The parser that the first byte picks gets the bytes before a line of `====`, and those after
/// it. It may throw UserError.
template <class Parsers>
int run_one_of(const Parsers& parsers, const std::string& input) {
  constexpr std::string_view kDivider = "\n====\n";
  if (input.empty()) return 0;
  log::set_console(log::Console::kSilent);
  const std::string_view rest = std::string_view(input).substr(1);
  const size_t end = std::min(rest.find(kDivider), rest.size());
  try {
    parsers[static_cast<unsigned char>(input[0]) % parsers.size()](
        rest.substr(0, end), rest.substr(std::min(end + kDivider.size(), rest.size())));
  } catch (const UserError&) {  // NOLINT(bugprone-empty-catch)
  }
  std::filesystem::remove_all(file_of("last", "").parent_path());
  return 0;
}

}  // namespace fairtrain::fuzz
