#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

#include "fairtrain/report/progress_bar.h"

namespace fairtrain::prepare {

/// A bar on a terminal, and a line now and then for a log file. Any thread may advance it.
class Progress {
 public:
  Progress(std::string label, int64_t total) : label_(std::move(label)), total_(total) {}

  void advance();

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  int64_t total_;
  std::mutex mutex_;
  int64_t done_ = 0;
  Clock::time_point logged_ = Clock::now();
  report::ProgressBar bar_;
};

}  // namespace fairtrain::prepare
