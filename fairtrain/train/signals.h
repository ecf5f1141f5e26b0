#pragma once

#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "fairtrain/core/tally.h"
#include "fairtrain/distributed/group.h"
#include "fairtrain/train/statistics.h"

namespace fairtrain::train {

/// What interrupts a run: stop signals, errors and the clock. Each rank sees its own, so they are
/// added to the statistics that are all-reduced anyway. Ranks act only on the sum, which keeps them
/// in step, so that they can still save together.
class Signals {
 public:
  explicit Signals(distributed::Group& group) : group_(group) {}

  /// `names`, and those that vote() adds to.
  static std::vector<std::string> with_votes(std::vector<std::string> names);

  void vote(Tally& tally) const;
  void count_votes(const report::Totals& totals);

  /// Runs `work`, and holds back what it throws for the next vote. `work` must leave the weights as
  /// they are, and must not throw on one rank while others wait for it in a collective.
  void guard(const std::function<void()>& work);
  /// Whether this rank holds an error back.
  bool failed_here() const { return error_ != nullptr; }
  /// Collective: counts the errors now, without waiting for a vote.
  void count_errors();
  /// Whether any rank held an error back at the last count.
  bool failed() const { return failed_; }
  /// Throws this rank's first error, if it has one.
  void rethrow_error() const;

  /// Whether a stop signal or an error was counted.
  bool stopping() const { return stop_signal_ != 0 || failed_; }

  /// The stop signal that any rank had at the last count_votes(), or 0.
  int stop_signal() const { return stop_signal_; }

  /// The seconds since construction on the first rank, as of the last count_votes().
  double seconds() const { return seconds_; }

 private:
  distributed::Group& group_;
  std::exception_ptr error_;
  bool failed_ = false;
  Stopwatch clock_;
  int stop_signal_ = 0;
  double seconds_ = 0;
};

}  // namespace fairtrain::train
