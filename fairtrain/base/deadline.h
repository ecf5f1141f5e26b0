#pragma once

#include <chrono>
#include <thread>

namespace fairtrain {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

class Deadline {
 public:
  explicit Deadline(Seconds from_now) : end_(Clock::now() + from_now) {}

  bool passed() const { return Clock::now() >= end_; }

 private:
  std::chrono::time_point<Clock, Seconds> end_;
};

/// Polls `condition` for at most `patience`, and returns whether it came true.
template <class Condition>
bool wait_until(Seconds patience, const Condition& condition) {
  const Deadline deadline(patience);
  while (!condition()) {
    if (deadline.passed()) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace fairtrain
