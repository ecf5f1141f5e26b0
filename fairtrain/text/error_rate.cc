#include "fairtrain/text/error_rate.h"

#include <algorithm>

#include "fairtrain/base/strings.h"
#include "fairtrain/text/edit_distance.h"
#include "fairtrain/text/fields.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::text {
namespace {

template <class Units>
ErrorCount count_errors(const Units& hypothesis, const Units& reference) {
  return {.errors = edit_distance(hypothesis, reference), .total = std::ssize(reference)};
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
  return count_errors(split_words(hypothesis), split_words(reference));
}

ErrorCount character_errors(std::string_view hypothesis, std::string_view reference) {
  return count_errors(split_code_points(trim(hypothesis)), split_code_points(trim(reference)));
}

}  // namespace fairtrain::text
