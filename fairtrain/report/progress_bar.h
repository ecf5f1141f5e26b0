#pragma once

#include <string>

#include "fairtrain/report/time_left.h"

namespace fairtrain::report {

/// "1:02:03", or "2:03" under an hour.
std::string clock_time(double seconds);

/// A bar with the time left, on the last line of the terminal. Draws nothing if stderr is not a
/// terminal.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// `done` is the finished share of the work, from 0 to 1.
  void show(const std::string& label, double done, const std::string& note = "");

 private:
  bool on_terminal_;
  TimeLeft time_left_;
  Clock::time_point drawn_;
};

}  // namespace fairtrain::report
