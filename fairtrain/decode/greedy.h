#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace fairtrain::decode {

/// The symbols of a CTC path: repeats are merged, then blanks (index 0) are dropped.
std::vector<int64_t> collapse_ctc(std::span<const int64_t> best_per_frame);

}  // namespace fairtrain::decode
