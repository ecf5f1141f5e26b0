#pragma once

#include <span>
#include <vector>

#include "fairtrain/base/random.h"
#include "fairtrain/data/batching.h"

namespace fairtrain::data {

/// Batches `order`, which holds indices into `sizes`, within `buckets` ranges of size that have
/// equal totals. Each range is cut in the given order, so a new order makes new microbatches. What
/// the ranges leave over is batched together, longest first, and comes last.
std::vector<Microbatch> batch_in_buckets(std::span<const int64_t> order,
                                         std::span<const int64_t> sizes, const BatchLimits& limits,
                                         int64_t buckets);

}  // namespace fairtrain::data
