#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fairtrain/core/stateful.h"
#include "fairtrain/optim/loss_scaler.h"
#include "fairtrain/report/reporter.h"
#include "fairtrain/schedule/schedule.h"
#include "fairtrain/train/learner.h"
#include "fairtrain/train/options.h"
#include "fairtrain/train/progress.h"
#include "fairtrain/train/validator.h"

namespace fairtrain::train {

/// Averages updates over the log's interval and over the epoch, and logs them as fairseq does.
class Monitor : public Stateful {
 public:
  struct Parts {
    const Scoring& scoring;
    const schedule::Schedule& schedule;
    const optim::LossScaler& scaler;
    report::Reporter& reporter;
    const Parameters& parameters;
    WorkUnit unit;
  };

  Monitor(Parts parts, Ranking ranking, bool clips)
      : parts_(std::move(parts)), ranking_(std::move(ranking)), clips_(clips) {}

  void count(const Outcome& outcome, double seconds);

  void report_interval(const Progress& progress, const data::PlannedUpdate& update);

  /// Reports the epoch's averages. If the run ends within the epoch, only the console gets them.
  void report_epoch(const Progress& progress);

  /// Returns the first subset's score, if it is a number and the model has not collapsed.
  std::optional<double> report_validations(const Progress& progress,
                                           const std::vector<Validation>& validations);

  void show_progress(const Progress& progress, double share_done);

  checkpoint::Node save() const override;
  void restore(const checkpoint::Node& state) override;

 private:
  report::Record training_record(const report::Totals& totals, const Progress& progress) const;
  /// Whether the warm-up and the freeze ended long ago.
  bool should_have_learned(const Progress& progress) const;

  /// Warns of a collapse that training shows, but not at every log line.
  void watch_for_collapse(const report::Totals& totals, int64_t updates);

  Parts parts_;
  Ranking ranking_;
  bool clips_;
  report::Totals interval_;
  report::Totals epoch_;
  int64_t quiet_until_ = 0;
};

}  // namespace fairtrain::train
