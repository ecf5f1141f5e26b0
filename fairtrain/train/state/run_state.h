#pragma once

#include "fairtrain/core/model.h"
#include "fairtrain/report/reporter.h"
#include "fairtrain/train/progress.h"
#include "fairtrain/train/state/data_state.h"
#include "fairtrain/train/state/optimizer_state.h"
#include "fairtrain/train/state/start.h"

namespace fairtrain::train {

/// Everything that must survive a restart, to and from a checkpoint. docs/checkpoints.md has the
/// layout.
class RunState {
 public:
  /// A further part of the run, stored under `name`.
  struct Named {
    std::string name;
    Stateful& part;
    /// Whether checkpoint.reset_meters starts it afresh. reset_optimizer always does.
    bool is_meter = false;
  };

  struct Parts {
    const config::Value& config;
    const Task& task;
    const Model& model;
    OptimizerState& optimizer;
    const DataState& data;
    const std::vector<Subset>& validation;
    const report::Reporter& reporter;
    std::vector<Named> others;
  };

  /// Where a restored run resumes.
  struct Restored {
    Progress progress;
    int64_t metrics_lines = 0;
    bool rows_changed = false;    ///< The training manifest is not the checkpoint's.
    bool epoch_restarts = false;  ///< For that reason, an epoch that had begun starts over.
    bool ranks_anew = false;      ///< The checkpoint's scores do not compare with this run's.
  };

  explicit RunState(Parts parts);

  /// Collective. On the first rank, a checkpoint's content, which shares no memory with the run.
  checkpoint::Node capture(const Progress& progress, bool with_optimizer) const;

  /// Restores the state that `start` does not reset. The model has its weights already. Throws
  /// UserError.
  Restored restore(const Start& start, RandomKey key);

 private:
  Restored restore_parts(const Start& start, RandomKey key);
  /// Whether the best score in `start` compares with this run's scores. If not, logs why.
  bool scores_compare(const StartingPoint& start, const checkpoint::Node& run) const;

  Parts parts_;
  std::optional<int64_t> valid_digest_;  ///< Identifies the utterances that are scored.
};

}  // namespace fairtrain::train
