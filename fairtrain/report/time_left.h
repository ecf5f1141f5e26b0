#pragma once

#include <optional>

#include "fairtrain/base/deadline.h"

namespace fairtrain::report {

/// Estimates the time left from the rate of progress since the first note(), so it is right for
/// resumed work too.
class TimeLeft {
 public:
  /// `done` is the finished share of the work, from 0 to 1. If it falls, new work has begun.
  void note(double done, Clock::time_point now = Clock::now());

  /// Nothing until some progress has been noted.
  std::optional<double> seconds(Clock::time_point now = Clock::now()) const;

 private:
  struct Mark {
    Clock::time_point time;
    double done = 0;
  };

  std::optional<Mark> first_;
  Mark latest_;
};

}  // namespace fairtrain::report
