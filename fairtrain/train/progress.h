#pragma once

#include <cstdint>
#include <optional>

#include "fairtrain/data/update_plan.h"

namespace fairtrain::train {

/// How far a run has come. It is equal on every rank.
struct Progress {
  int64_t updates = 0;
  data::Position position;  ///< Where the next update starts.
  double seconds = 0;       ///< The first rank's wall-clock time, over all restarts.

  int64_t epoch = 1;     ///< The epoch of the update that was attempted last.
  bool applied = false;  ///< False if that update overflowed.
  /// False until the validation and the saves that follow that update are done. A signal does not
  /// wait for them: they happen when the run resumes.
  bool settled = true;

  std::optional<double> best_saved;  ///< The score of checkpoint_best.pt.
  std::optional<double> best_seen;
  int64_t validations_since_best = 0;

  bool epoch_ended() const { return position.epoch != epoch; }
};

}  // namespace fairtrain::train
