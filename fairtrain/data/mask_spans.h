#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fairtrain/base/random.h"
#include "fairtrain/config/section.h"

namespace fairtrain::data {

/// How the length of each span is drawn.
enum class Selection {
  kStatic,   ///< Always `length`.
  kUniform,  ///< From `other` to twice `length`.
  kNormal,   ///< With mean `length` and deviation `other`; at least 1.
  kPoisson,  ///< With mean `length`.
};

/// Masking along one axis. A row of n positions gets about `probability * n / length` spans.
struct SpanOptions {
  double probability = 0;
  int64_t length = 10;
  Selection selection = Selection::kStatic;
  double other = 0;
  bool no_overlap = false;
  int64_t min_space = 1;  ///< The least gap between spans, with `no_overlap`.
  int64_t min_spans = 0;
  bool same_count_per_row = true;  ///< Unmasks at random until all rows equal the least masked.
  double dropout = 0;              ///< The share of masked positions that is unmasked again.

  /// Declares the keys that both axes have. `stem` is "mask" or "mask_channel", and `units` names
  /// positions. A `stream`, such as "_audio", ends the keys of the probability and the length.
  static SpanOptions declare(config::Section& model, const std::string& stem,
                             std::string_view units, double default_probability,
                             const std::string& stream = "");
};

struct MaskOptions {
  bool apply = false;
  SpanOptions time;
  SpanOptions channel;
  bool channel_before = false;  ///< Channels are zeroed before frames are replaced, not after.

  /// Declares the options for fine-tuning, where masking is optional.
  static MaskOptions declare(config::Section& model);
  /// Declares the options for pre-training, which always masks.
  static MaskOptions declare_always(config::Section& model, double default_probability);
};

/// The masked positions of each row, ascending, distributed as fairseq's compute_mask_indices.
/// Unlike in fairseq, no row is too short, and at least one position of every row stays unmasked.
std::vector<std::vector<int64_t>> draw_masks(std::span<const int64_t> lengths,
                                             const SpanOptions& options, RandomKey key);

}  // namespace fairtrain::data
