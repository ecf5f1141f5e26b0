#pragma once

#include <cstddef>
#include <string>

#include "fairtrain/config/value.h"

namespace fairtrain::config {

/// The maximum depth of containers, of interpolations, or of files that include each other.
inline constexpr size_t kMaxNesting = 100;
inline constexpr size_t kMaxMegabytes = 16;
inline constexpr size_t kMaxBytes = kMaxMegabytes << 20U;
/// The maximum number of values that aliases or interpolations may copy.
inline constexpr size_t kMaxCopies = 100'000;
inline constexpr size_t kMaxIncludes = 1'000;
inline constexpr size_t kMaxJobs = 10'000;

/// Counts what aliases or interpolations produce, since a few lines of them can ask for terabytes.
class CopyBudget {
 public:
  /// Accounts for `value` and all inside it, placed `depth` levels down. Throws UserError, at
  /// `where`, past a limit.
  void spend(const Value& value, size_t depth, const std::string& where);

 private:
  size_t values_ = 0;
  size_t bytes_ = 0;
};

/// Throws UserError, at `where`, if `depth` is past kMaxNesting.
void check_nesting(size_t depth, const std::string& where);

}  // namespace fairtrain::config
