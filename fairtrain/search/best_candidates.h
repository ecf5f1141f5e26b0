#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/decode/sentence_beam.h"

namespace fairtrain::search {

/// For each sentence, its `count` best continuations in falling order, or all if there are fewer.
/// `scores` is fp32 [rows, symbols], `totals` has each row's score so far, and a sentence has
/// `beam` rows. A score that is not finite ranks last. Waits for the device.
std::vector<std::vector<decode::SentenceBeam::Candidate>> best_candidates(const at::Tensor& scores,
                                                                          const at::Tensor& totals,
                                                                          int64_t beam,
                                                                          int64_t count);

}  // namespace fairtrain::search
