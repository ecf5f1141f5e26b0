#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/data/mask_spans.h"

namespace fairtrain::nn {

/// The time and channel masks of one pass, on the host. Each list has a row per utterance, or none
/// at all.
struct Masks {
  std::vector<std::vector<int64_t>> frames;    ///< Ascending, counted within the utterance.
  std::vector<std::vector<int64_t>> channels;  ///< Zeroed in every frame of the utterance.
  bool channels_first = false;

  /// Draws the masks of a whole microbatch, whose utterances have `lengths` frames of `width`
  /// channels.
  static Masks draw(const data::MaskOptions& options, const std::vector<int64_t>& lengths,
                    int64_t width, RandomKey key);

  /// The masks of some consecutive utterances. Splitting a microbatch therefore changes no mask.
  Masks piece(int64_t first, int64_t count) const;

  /// Adds the masks of further utterances, drawn with the same options.
  void append(const Masks& more);

  /// The masked frames as rows of packed utterances that have these lengths, ascending.
  std::vector<int64_t> packed_rows(const std::vector<int64_t>& lengths) const;

  /// Replaces the masked frames by `embedding`, and zeroes the masked channels.
  at::Tensor apply(const Packed& x, const at::Tensor& embedding) const;
};

}  // namespace fairtrain::nn
