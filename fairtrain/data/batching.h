#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fairtrain/base/random.h"

namespace fairtrain::data {

/// The ids of the utterances of one forward and backward pass.
using Microbatch = std::vector<int64_t>;

struct BatchLimits {
  /// Bounds the number of utterances times the longest one's size: fairseq's `max_tokens`.
  std::optional<int64_t> max_samples;
  /// fairseq's `batch_size`.
  std::optional<int64_t> max_utterances;
  /// A batch size above this is rounded down to a multiple of it.
  int64_t multiple = 1;
};

/// Cuts `order`, which holds indices into `sizes`, into consecutive microbatches as fairseq does.
/// An utterance that exceeds `max_samples` by itself gets a microbatch of its own.
std::vector<Microbatch> batch_by_size(std::span<const int64_t> order,
                                      std::span<const int64_t> sizes, const BatchLimits& limits);

/// Batches `ids`, which are indices into `sizes`, longest first. `key` orders those of equal size.
/// The microbatches are not shuffled.
std::vector<Microbatch> plan_microbatches(std::span<const int64_t> ids,
                                          std::span<const int64_t> sizes, const BatchLimits& limits,
                                          RandomKey key);

}  // namespace fairtrain::data
