#pragma once

#include <string>

#include "fairtrain/tuning/workload.h"

namespace fairtrain::tuning {

/// How far one result of a tuned op lies from the same result in fp64.
struct Deviation {
  std::string result;  ///< Such as "the gradient of the bias".
  /// The largest difference of any element, over the largest element. Infinite if an element is
  /// not finite, or if the result is missing or has another shape.
  double error = 0;
  /// The tolerance: a few times the reference's own rounding error on the same inputs.
  double allowed = 0;

  bool acceptable() const { return error <= allowed; }
};

/// Compares every output and gradient as in training, then every output as in validation. Returns
/// the deviation that is largest relative to its tolerance.
Deviation compare(const OpEntry& entry, const OpUse& use, const Runtime& runtime, int64_t elements);

}  // namespace fairtrain::tuning
