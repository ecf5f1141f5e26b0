#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fairtrain/decode/ctc/emissions.h"

namespace fairtrain::decode {

/// The likeliest symbol of each frame.
std::vector<int64_t> best_path(const Emissions& emissions);

/// Forced alignment: the likeliest CTC path that spells `symbols`, as a symbol for each frame. Such
/// a path must exist.
std::vector<int64_t> best_path_of(std::span<const int64_t> symbols, const Emissions& emissions);

/// The symbols of a CTC path: repeats are merged, then blanks (index 0) are dropped.
std::vector<int64_t> collapse_ctc(std::span<const int64_t> best_per_frame);

}  // namespace fairtrain::decode
