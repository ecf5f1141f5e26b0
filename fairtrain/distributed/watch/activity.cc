#include "fairtrain/distributed/watch/activity.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include <pthread.h>

#include "fairtrain/base/pulse.h"

namespace fairtrain::distributed {
namespace {

/// A median over this many updates ignores a slow start, a hiccup and uneven batches.
constexpr size_t kFewestUpdatesForPace = 20;
constexpr size_t kMostUpdatesForPace = 50;

/// A thread that polls stays below this share of a core; one that computes exceeds it even on a
/// crowded machine.
constexpr double kComputingShare = 0.02;
constexpr Seconds kCpuTimeWindow{0.5};

}  // namespace

Activity::Activity(bool cpu_time_counts) : cpu_time_counts_(cpu_time_counts) {
  if (pthread_getcpuclockid(pthread_self(), &cpu_clock_) != 0) cpu_time_counts_ = false;
}

void Activity::advance(std::string_view phase, int64_t update) {
  const std::scoped_lock lock(mutex_);
  status_.phase = phase;
  status_.update = update;
  ++status_.progress;
}

void Activity::note_work(double seconds) {
  if (!std::isnormal(seconds) || seconds < 0) return;
  const std::scoped_lock lock(mutex_);
  recent_work_.push_back(seconds);
  if (recent_work_.size() > kMostUpdatesForPace) recent_work_.pop_front();
  if (recent_work_.size() < kFewestUpdatesForPace) return;
  std::vector<double> sorted(recent_work_.begin(), recent_work_.end());
  std::ranges::sort(sorted);
  status_.pace = sorted[sorted.size() / 2];
}

void Activity::finish() {
  const std::scoped_lock lock(mutex_);
  status_.finished = true;
  ++status_.progress;
}

void Activity::count_collectives_with(std::function<uint64_t()> counter) {
  const std::scoped_lock lock(mutex_);
  count_collectives_ = std::move(counter);
}

Status Activity::status() {
  const std::scoped_lock lock(mutex_);
  if (cpu_time_counts_) credit_cpu_time();
  if (count_collectives_) status_.collectives = count_collectives_();
  ++status_.heartbeat;
  Status status = status_;
  status.progress += pulse::count();
  return status;
}

void Activity::credit_cpu_time() {
  const Clock::time_point now = Clock::now();
  timespec reading{};
  if (now - cpu_time_read_ < kCpuTimeWindow || clock_gettime(cpu_clock_, &reading) != 0) return;
  const Seconds used = Seconds(reading.tv_sec) + std::chrono::nanoseconds(reading.tv_nsec);
  const bool computed = used - cpu_time_ > kComputingShare * (now - cpu_time_read_);
  if (computed && status_.waits_in.empty() && !status_.finished) ++status_.progress;
  cpu_time_ = used;
  cpu_time_read_ = now;
}

Activity::Wait::Wait(Activity& activity, std::string_view purpose) : activity_(activity) {
  const std::scoped_lock lock(activity_.mutex_);
  activity_.status_.waits_in = purpose;
}

Activity::Wait::~Wait() {
  const std::scoped_lock lock(activity_.mutex_);
  activity_.status_.waits_in.clear();
  ++activity_.status_.progress;
}

}  // namespace fairtrain::distributed
