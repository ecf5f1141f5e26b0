#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace fairtrain::text {

/// An edit distance and the length of the reference. A corpus's rate is that of the summed counts.
struct ErrorCount {
  int64_t errors = 0;
  int64_t total = 0;

  ErrorCount& operator+=(const ErrorCount& other);
  bool operator==(const ErrorCount&) const = default;

  /// The error rate in percent, which may exceed 100. An empty reference counts as one unit long.
  double percent() const;
};

ErrorCount symbol_errors(std::span<const int64_t> hypothesis, std::span<const int64_t> reference);

/// Words are separated by whitespace and compared byte for byte.
ErrorCount word_errors(std::string_view hypothesis, std::string_view reference);

/// The edit distance over UTF-8 code points. Spaces count, except those at either end, as in
/// jiwer's CER.
ErrorCount character_errors(std::string_view hypothesis, std::string_view reference);

}  // namespace fairtrain::text
