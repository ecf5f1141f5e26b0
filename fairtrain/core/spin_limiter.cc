#include "fairtrain/core/spin_limiter.h"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <latch>
#include <mutex>
#include <optional>
#include <utility>

#include <ATen/Parallel.h>
#include <dlfcn.h>

#include "fairtrain/base/deadline.h"

namespace fairtrain {
namespace {

constexpr std::chrono::milliseconds kLookInterval{200};
/// The cores count as shared while the threads, added up, wait for one this share of the time.
constexpr double kSharedWaiting = 0.25;
constexpr int kQuietLooksToSpinAgain = 5;

/// Runs a function on a team of threads: libgomp's entry point for `#pragma omp parallel`.
using GompParallel = void (*)(void (*)(void*), void*, unsigned threads, unsigned flags);

/// The time for which this process's threads were ready to run but had no core.
Seconds time_waited_for_cores() {
  double total = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator task("/proc/self/task", error), end;
       !error && task != end; task.increment(error)) {
    double ran = 0, waited = 0;
    std::ifstream(task->path() / "schedstat") >> ran >> waited;
    total += waited;
  }
  return std::chrono::duration<double, std::nano>(total);
}

/// Sleeping OpenMP threads. libgomp reads its variables only when it loads, but its manual gives
/// another lever: with more OpenMP threads than CPUs, a wait spins 100 times and not 300,000.
class IdleTeam {
 public:
  IdleTeam(GompParallel parallel, int size)
      : owner_([this, parallel, size] {
          // The team lasts as long as the thread that started it.
          parallel([](void*) {}, nullptr, size, 0);
          dismissed_.wait();
        }) {}
  ~IdleTeam() { dismissed_.count_down(); }

 private:
  std::latch dismissed_{1};
  std::jthread owner_;
};

void limit_spinning(const std::stop_token& stop, GompParallel parallel, int team_size) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  std::optional<IdleTeam> team;
  int quiet_looks = 0;
  Seconds waited = time_waited_for_cores();
  Clock::time_point looked = Clock::now();
  while (!alarm.wait_for(lock, stop, kLookInterval, [&] { return stop.stop_requested(); })) {
    const Seconds waited_before = std::exchange(waited, time_waited_for_cores());
    const Clock::time_point looked_before = std::exchange(looked, Clock::now());
    if (waited - waited_before > kSharedWaiting * (looked - looked_before)) {
      quiet_looks = 0;
      if (!team) team.emplace(parallel, team_size);
    } else if (team && ++quiet_looks == kQuietLooksToSpinAgain) {
      team.reset();
    }
  }
}

}  // namespace

SpinLimiter::SpinLimiter() {
  if (std::getenv("OMP_WAIT_POLICY") != nullptr || std::getenv("GOMP_SPINCOUNT") != nullptr) return;
  const auto parallel = reinterpret_cast<GompParallel>(dlsym(RTLD_DEFAULT, "GOMP_parallel"));
  const auto count_cpus = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_num_procs"));
  const int threads = at::get_num_threads();
  if (parallel == nullptr || count_cpus == nullptr || threads == 1) return;
  // libgomp counts a team without the thread that started it.
  const int team_size = std::max(0, count_cpus() - threads) + 2;
  watcher_ = std::jthread(limit_spinning, parallel, team_size);
}

}  // namespace fairtrain
