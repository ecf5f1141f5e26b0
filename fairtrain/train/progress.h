#pragma once

#include <cstdint>
#include <optional>

#include "fairtrain/data/update_plan.h"

namespace fairtrain::train {

/// How far a run has come. The same on every rank.
struct Progress {
  int64_t updates = 0;
  data::Position position;  ///< Where the next update starts.
  double seconds = 0;       ///< Spent by the first rank, over all restarts.

  /// The update attempted last.
  int64_t epoch = 1;
  bool counted = false;  ///< False if it overflowed.
  /// False until the validation and the saves that it calls for are done. A signal does not wait
  /// for them: they happen when the run resumes.
  bool reviewed = true;

  std::optional<double> best_saved;  ///< The score of checkpoint_best.pt.
  std::optional<double> best_seen;
  int64_t validations_since_best = 0;

  bool epoch_ended() const { return position.epoch != epoch; }
};

}  // namespace fairtrain::train
