#pragma once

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
    OptimizerState& optimizer;
    const DataState& data;
    const report::Reporter& reporter;
    std::vector<Named> others;
  };

  /// Where a restored run resumes.
  struct Restored {
    Progress progress;
    int64_t metrics_lines = 0;
  };

  explicit RunState(Parts parts) : parts_(std::move(parts)) {}

  /// Collective. On the first rank, a checkpoint's content, which shares no memory with the run.
  checkpoint::Node capture(const Progress& progress, bool with_optimizer) const;

  /// Restores the state that `start` does not reset. The model has its weights already. Throws
  /// UserError.
  Restored restore(const Start& start, RandomKey key);

 private:
  Restored restore_parts(const Start& start, RandomKey key);

  Parts parts_;
};

}  // namespace fairtrain::train
