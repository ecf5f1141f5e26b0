#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/data/mask_spans.h"

namespace fairtrain::nn {

/// Hides spans of frames behind `embedding`, and zeroes spans of channels.
///
/// The spans are drawn for a whole microbatch with `whole_lengths` frames per utterance, of which
/// `frames` holds those from `first_row` on. Splitting a microbatch therefore changes no mask.
at::Tensor apply_masks(const Packed& frames, const at::Tensor& embedding,
                       const data::MaskOptions& options, const std::vector<int64_t>& whole_lengths,
                       int64_t first_row, RandomKey key);

}  // namespace fairtrain::nn
