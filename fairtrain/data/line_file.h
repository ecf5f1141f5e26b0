#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace fairtrain::data {

/// A text file whose lines any thread may fetch by index. A small file is held in memory. A large
/// one stays on disk, open, and a line of it costs 12 bytes.
class LineFile {
 public:
  /// Reads the file once, and shows `visit` each line, trimmed, with its number from 1. Throws
  /// UserError.
  LineFile(std::filesystem::path file, const std::function<void(std::string_view, int64_t)>& visit);

  int64_t size() const { return std::ssize(hashes_); }
  const std::filesystem::path& path() const { return path_; }

  /// A line, trimmed, counted from 0. Throws UserError if it has been changed on disk.
  std::string line(int64_t index) const;

  /// A hash of a line's text.
  uint32_t hash(int64_t index) const { return hashes_[index]; }

 private:
  std::filesystem::path path_;
  std::shared_ptr<std::FILE> on_disk_;  ///< Null if `held_` has the lines.
  std::string held_;
  std::vector<int64_t> starts_;  ///< Each line's offset, and then the last line's end.
  std::vector<uint32_t> hashes_;
};

}  // namespace fairtrain::data
