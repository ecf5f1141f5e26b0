#pragma once

#include <future>
#include <optional>

#include "fairtrain/train/agenda.h"
#include "fairtrain/train/signals.h"
#include "fairtrain/train/state/checkpoint_folder.h"
#include "fairtrain/train/state/run_state.h"

namespace fairtrain::train {

/// Writes checkpoints. Training pauses for a copy to the host; the first rank writes it in the
/// background. A later call hands a failed write to `signals`.
class Saver {
 public:
  /// The first save moves the `abandoned` checkpoints aside: those of a run that this one
  /// replaces, or whose scores no longer compare.
  Saver(const RunState& state, const CheckpointFolder& folder, const Agenda& agenda,
        Ranking ranking, distributed::Group& group, Signals& signals, double seconds,
        std::vector<std::filesystem::path> abandoned)
      : state_(state),
        folder_(folder),
        agenda_(agenda),
        ranking_(std::move(ranking)),
        group_(group),
        signals_(signals),
        saved_at_seconds_(seconds),
        abandoned_(std::move(abandoned)) {}

  /// Collective: saves if a checkpoint is due. `score` is that of a validation at this update.
  /// Updates `progress.best_saved`.
  void save_if_due(Progress& progress, std::optional<double> score);

  /// Collective: saves a checkpoint before a signal or an error stops the run.
  void save_before_stopping(const Progress& progress);

  /// Collective. Returns when everything is on disk.
  void wait();

 private:
  void save(const Progress& progress, const Occasion& occasion);
  void finish_writing();

  const RunState& state_;
  const CheckpointFolder& folder_;
  const Agenda& agenda_;
  Ranking ranking_;
  distributed::Group& group_;
  Signals& signals_;
  double saved_at_seconds_;
  std::vector<std::filesystem::path> abandoned_;  ///< Only the writing thread uses it.
  std::future<void> writing_;
};

}  // namespace fairtrain::train
