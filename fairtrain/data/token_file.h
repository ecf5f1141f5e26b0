#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/base/files.h"

namespace fairtrain::data {

/// Rows of token ids in fairseq's binarized format: PREFIX.bin has the ids, and PREFIX.idx where
/// each row lies. No row is empty, since each has its end symbol. Both are memory-mapped. Any
/// thread may read.
class TokenFile {
 public:
  static constexpr int64_t kCheckedBytes = 1 << 30;

  static bool exists(const std::string& prefix) { return is_file(prefix + ".idx"); }

  /// Checks the index against the size of the ids' file, and the ids of the first `checked_bytes`
  /// against a dictionary of `symbols`. Later ids are checked as they are read. Throws UserError.
  TokenFile(std::string prefix, int64_t symbols, int64_t checked_bytes = kCheckedBytes);

  const std::string& prefix() const { return prefix_; }
  int64_t rows() const { return rows_; }
  int64_t length(int64_t row) const;
  /// Throws UserError for an id outside the dictionary.
  std::vector<int64_t> row(int64_t row) const;
  /// The file and the row's line in the text that it was made from, for messages.
  std::string describe(int64_t row) const;
  /// A hash of the rows' lengths, and of the ids that were checked on opening.
  uint64_t digest() const { return digest_; }

 private:
  /// A file's bytes, which stay mapped while any copy of this lives.
  struct Mapping {
    explicit Mapping(const std::string& file);
    std::string_view bytes;
    std::shared_ptr<void> owner;
  };

  int64_t offset(int64_t row) const;
  void read_header();
  void check_rows(int64_t checked_bytes);

  std::string prefix_;
  int64_t symbols_;
  Mapping index_;
  Mapping ids_;
  int64_t id_bytes_ = 0;
  int64_t rows_ = 0;
  uint64_t digest_ = 0;
};

/// Writes the two files of a TokenFile, byte for byte as fairseq does. Failures throw RunError.
class TokenFileWriter {
 public:
  /// The files must not exist yet. The dictionary's size decides how wide an id is.
  TokenFileWriter(const std::string& prefix, int64_t symbols);

  /// Appends rows that lie end to end in `ids`.
  void add(std::span<const int32_t> ids, std::span<const int32_t> lengths);
  /// Writes the index.
  void finish();

 private:
  AppendFile ids_;
  AppendFile index_;
  bool wide_;
  std::vector<int32_t> lengths_;
};

}  // namespace fairtrain::data
