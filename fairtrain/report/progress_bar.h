#pragma once

#include <chrono>
#include <optional>
#include <string>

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

  /// `done` is the finished share of the work, from 0 to 1. The time left comes from its rate since
  /// the first call, so it is right for resumed work too.
  void show(const std::string& label, double done, const std::string& note = "");

 private:
  using Clock = std::chrono::steady_clock;

  struct Mark {
    Clock::time_point time;
    double done;
  };

  bool on_terminal_;
  std::optional<Mark> first_;
  Clock::time_point drawn_;
};

}  // namespace fairtrain::report
