#pragma once

#include <string>
#include <vector>

#include "fairtrain/core/tally.h"
#include "fairtrain/train/statistics.h"

namespace fairtrain::train {

/// What reaches a run from outside: stop signals and the clock. Each rank sees its own, so they are
/// added to the statistics that are all-reduced anyway. Ranks act only on the sum, which keeps them
/// in step.
class Signals {
 public:
  explicit Signals(bool keeps_time) : keeps_time_(keeps_time) {}

  /// `names`, and those that vote() adds to.
  static std::vector<std::string> with_votes(std::vector<std::string> names);

  void vote(Tally& tally) const;
  void count_votes(const report::Totals& totals);

  /// The stop signal that any rank had at the last count_votes(), or 0.
  int stop_signal() const { return stop_signal_; }

  /// The seconds since construction on the rank that keeps time, as of the last count_votes().
  double seconds() const { return seconds_; }

 private:
  bool keeps_time_;
  Stopwatch clock_;
  int stop_signal_ = 0;
  double seconds_ = 0;
};

}  // namespace fairtrain::train
