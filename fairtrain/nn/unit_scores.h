#pragma once

#include <functional>

#include "fairtrain/capabilities/unit_predictor.h"
#include "fairtrain/core/task.h"

namespace fairtrain::nn {

/// The size of each of the sets of units among `dictionaries`. Throws UserError, which suggests the
/// task `task_name`, if there is none.
std::vector<int64_t> unit_counts(const Dictionaries& dictionaries, std::string_view task_name);

/// Scores frames against HuBERT's units.
struct UnitScorer {
  /// From frames to predictions: as wide as a unit, or one such slice for each set.
  std::function<at::Tensor(const at::Tensor& frames)> project;
  std::vector<at::Tensor>
      units;  ///< For each set, fp32 [units, width]. Of unit length for cosines.
  bool by_cosine = true;
  double temperature = 1;
  std::function<int64_t(int64_t frame)> label_of;  ///< The place of a frame's label in its row.

  /// Scores these `rows` of the `encoded` frames of `batch`, against each set of units.
  std::vector<UnitScores> score(const Batch& batch, const Packed& encoded,
                                const std::vector<int64_t>& rows) const;

  /// The rows of `encoded` that are not among the ascending `rows`.
  static std::vector<int64_t> other_rows(const Packed& encoded, const std::vector<int64_t>& rows);

  /// The memory that scoring takes for each frame, with the loss and its gradient.
  static int64_t bytes_per_frame(const std::vector<int64_t>& unit_counts, int64_t width);
};

}  // namespace fairtrain::nn
