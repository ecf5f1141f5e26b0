#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "fairtrain/base/descriptor.h"

namespace fairtrain {

/// A growing file that a run can do without, such as its log. It never throws: a record that
/// cannot be written is left out whole, and the next one is tried again.
class ReportFile {
 public:
  /// Creates the file and its folder if they are missing.
  explicit ReportFile(std::filesystem::path file) : file_(std::move(file)) { append(""); }

  /// Returns whether `record` was written.
  bool append(std::string_view record);

  /// Describes the file's first failure, once. Otherwise empty.
  std::string take_warning() { return std::exchange(warning_, {}); }

 private:
  bool fail(int error);

  std::filesystem::path file_;
  Descriptor descriptor_;
  std::string warning_;
  bool warned_ = false;
};

}  // namespace fairtrain
