#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace fairtrain::data {

/// The lines of a text file, which may be gzipped, held in small compressed blocks. Any thread may
/// fetch one by its index. A line of a cut manifest takes about a fifth of its size.
class PackedLines {
 public:
  /// Throws UserError.
  explicit PackedLines(const std::filesystem::path& file);

  /// Blank lines do not count.
  int64_t size() const { return size_; }
  std::string line(int64_t index) const;
  /// The line's number in the file, from 1.
  int64_t number_of(int64_t index) const;

  /// Calls `visit(line, index)` for each line, from several threads.
  void for_each(const std::function<void(std::string_view, int64_t)>& visit) const;

 private:
  struct Block {
    std::string packed;
    size_t bytes = 0;
  };

  void pack(std::vector<std::string>& texts);
  std::string unpack(int64_t block) const;

  std::vector<Block> blocks_;
  std::vector<int64_t> blanks_;  ///< For each blank line, the index of the next line.
  int64_t size_ = 0;
};

}  // namespace fairtrain::data
