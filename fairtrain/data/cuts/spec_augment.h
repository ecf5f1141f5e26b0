#pragma once

#include <cstdint>
#include <span>

#include "fairtrain/base/random.h"

namespace fairtrain::data {

/// SpecAugment with icefall's settings, on one padded row of filter banks, of which `frames` are
/// real. The warp moves a frame by up to `warp` frames. The masks also count the padding.
void spec_augment(std::span<float> row, int64_t frames, int64_t warp, RandomKey key);

/// Stretches both sides of the frame `from`, by bicubic interpolation, so that it moves to `to`.
void warp_time(std::span<float> values, int64_t bins, int64_t from, int64_t to);

}  // namespace fairtrain::data
