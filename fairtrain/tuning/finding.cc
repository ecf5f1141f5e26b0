#include "fairtrain/tuning/finding.h"

#include <fmt/ranges.h>

namespace fairtrain::tuning {

std::string describe_sizes(const OpUse& use) {
  std::string text = use.sizes.empty() ? "any size" : fmt::format("{}", fmt::join(use.sizes, "x"));
  if (use.dropout > 0) text += fmt::format(", dropout {:g}", use.dropout);
  return use.trains ? text : text + ", frozen";
}

std::string_view precision_name(c10::ScalarType dtype) {
  if (dtype == c10::kHalf) return "fp16";
  return dtype == c10::kBFloat16 ? "bf16" : "fp32";
}

}  // namespace fairtrain::tuning
