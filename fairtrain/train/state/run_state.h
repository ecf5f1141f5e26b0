#pragma once

#include "fairtrain/train/state/data_state.h"
#include "fairtrain/train/monitor.h"
#include "fairtrain/train/state/optimizer_state.h"
#include "fairtrain/train/state/start.h"

namespace fairtrain::train {

/// Everything that must survive a restart, to and from a checkpoint. docs/checkpoints.md has the
/// layout.
class RunState {
 public:
  struct Parts {
    const config::Value& config;
    const Task& task;
    OptimizerState& optimizer;
    const DataState& data;
    optim::LossScaler& scaler;
    Monitor& monitor;
    const report::Reporter& reporter;
  };

  /// What a restored run goes on from.
  struct Restored {
    Progress progress;
    int64_t metrics_lines = 0;
  };

  explicit RunState(Parts parts) : parts_(parts) {}

  /// Collective. On the first rank, a checkpoint's content, which shares no memory with the run.
  checkpoint::Node capture(const Progress& progress, bool with_optimizer) const;

  /// Takes over what `start` does not reset. The model has its weights already. Throws UserError.
  Restored restore(const Start& start, RandomKey key);

 private:
  Restored restore_parts(const Start& start, RandomKey key);

  Parts parts_;
};

}  // namespace fairtrain::train
