#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "fairtrain/data/token_file.h"

namespace fairtrain::tasks {

/// The rows of several binarized files, one file after the other.
class TokenRows {
 public:
  /// The files of a subset: those of its name, and if it `continues` then NAME1, NAME2 and so on.
  /// `prefixes_of` gives the places where a name's files may be, of which the first that exists
  /// serves. Beside others, the first file counts `repeats` times. Throws UserError.
  struct Request {
    std::string subset;
    std::function<std::vector<std::string>(const std::string& name)> prefixes_of;
    int64_t symbols;
    bool continues;
    int64_t repeats = 1;
    int64_t checked_bytes = data::TokenFile::kCheckedBytes;
  };
  explicit TokenRows(const Request& request);

  int64_t size() const { return ends_.back(); }
  int64_t length(int64_t id) const;
  std::vector<int64_t> row(int64_t id) const;
  std::string describe(int64_t id) const;
  uint64_t digest() const;

  /// Throws UserError unless both have the same number of rows, file by file.
  void require_aligned_with(const TokenRows& other) const;

 private:
  /// The file that has the row, and the row's number in it.
  std::pair<const data::TokenFile&, int64_t> locate(int64_t id) const;

  std::vector<data::TokenFile> files_;
  std::vector<int64_t> ends_;
};

}  // namespace fairtrain::tasks
