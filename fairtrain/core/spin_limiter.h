#pragma once

#include <thread>

namespace fairtrain {

/// While it lives, LibTorch's CPU threads stop spinning whenever other work competes for the cores.
///
/// OpenMP's threads spin for milliseconds while they wait for each other. That is fastest on free
/// cores, but on shared ones a spinning thread keeps the thread that it waits for from running.
/// Results do not change. It does nothing if the user set OMP_WAIT_POLICY or GOMP_SPINCOUNT.
///
/// It starts a thread, so make it after any fork, and after the number of threads is set.
class SpinLimiter {
 public:
  SpinLimiter();

 private:
  std::jthread watcher_;
};

}  // namespace fairtrain
