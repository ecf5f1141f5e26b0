#include "fairtrain/core/spin_limiter.h"

#include <cstdlib>
#include <vector>

#include <ATen/Parallel.h>

#include "fairtrain/base/deadline.h"
#include "tests/support/files.h"

namespace fairtrain {
namespace {

int64_t threads_alive() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

// libgomp spins less while it has more threads than CPUs, so the idle threads are the effect.
TEST(SpinLimiter, AddsIdleThreadsWhenTheCoresAreShared) {
  unsetenv("OMP_WAIT_POLICY");
  unsetenv("GOMP_SPINCOUNT");
  at::set_num_threads(2);
  const int64_t rivals = std::thread::hardware_concurrency() + 2;
  const int64_t without_idle_ones = threads_alive() + 1 + rivals;
  const SpinLimiter limiter;
  std::vector<std::jthread> busy;
  for (int64_t i = 0; i < rivals; ++i) {
    busy.emplace_back([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }
  EXPECT_TRUE(wait_until(Seconds(600), [&] { return threads_alive() >= without_idle_ones + 2; }));
}

}  // namespace
}  // namespace fairtrain
