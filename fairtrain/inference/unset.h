#pragma once

#include <cstdint>
#include <limits>

namespace fairtrain::inference {

/// What an integer flag with no default holds if it was not given.
inline constexpr int64_t kUnset = std::numeric_limits<int64_t>::min();

}  // namespace fairtrain::inference
