#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fairtrain/base/random.h"

namespace fairtrain::data {

struct NegativeCounts {
  int64_t own_utterance = 0;
  int64_t whole_batch = 0;

  int64_t total() const { return own_utterance + whole_batch; }
};

/// Draws the distractors of a contrastive loss, with replacement. Utterance i has `lengths[i]`
/// candidates, and all are numbered end to end. For each of `targets`, which ascend, the result has
/// the target and then counts.total() others; a target with no others gets itself again.
std::vector<int64_t> draw_negatives(std::span<const int64_t> targets,
                                    std::span<const int64_t> lengths, NegativeCounts counts,
                                    RandomKey key);

}  // namespace fairtrain::data
