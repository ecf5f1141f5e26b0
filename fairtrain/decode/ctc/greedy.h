#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fairtrain/decode/ctc/emissions.h"

namespace fairtrain::decode {

/// The likeliest symbol of each frame.
std::vector<int64_t> best_path(const Emissions& emissions);

/// The likeliest symbol of each frame, among the paths that spell `symbols`. There must be one.
std::vector<int64_t> best_path_of(std::span<const int64_t> symbols, const Emissions& emissions);

/// The symbols of a CTC path: repeats are merged, then blanks (index 0) are dropped.
std::vector<int64_t> collapse_ctc(std::span<const int64_t> best_per_frame);

}  // namespace fairtrain::decode
