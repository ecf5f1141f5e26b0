#include "fairtrain/text/error_rate.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::text {
namespace {

/// Levenshtein distance, keeping one row of the table.
template <class Units>
ErrorCount count_errors(const Units& hypothesis, const Units& reference) {
  std::vector<int64_t> row(reference.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const auto& unit : hypothesis) {
    int64_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const int64_t aligned = diagonal + (unit == reference[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({aligned, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return {.errors = row.back(), .total = std::ssize(reference)};
}

}  // namespace

ErrorCount& ErrorCount::operator+=(const ErrorCount& other) {
  errors += other.errors;
  total += other.total;
  return *this;
}

double ErrorCount::percent() const { return 100.0 * errors / std::max<int64_t>(total, 1); }

ErrorCount symbol_errors(std::span<const int64_t> hypothesis, std::span<const int64_t> reference) {
  return count_errors(hypothesis, reference);
}

ErrorCount word_errors(std::string_view hypothesis, std::string_view reference) {
  return count_errors(split_fields(hypothesis), split_fields(reference));
}

ErrorCount character_errors(std::string_view hypothesis, std::string_view reference) {
  return count_errors(split_code_points(trim(hypothesis)), split_code_points(trim(reference)));
}

}  // namespace fairtrain::text
