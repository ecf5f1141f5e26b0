#include "fairtrain/data/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "fairtrain/base/pulse.h"

namespace fairtrain::data {

void visit_in_parallel(int64_t count, const std::function<void(int64_t)>& visit) {
  // More than the cores of a small machine, since the threads mostly wait for the disk.
  const int64_t threads = std::clamp<int64_t>(std::thread::hardware_concurrency(), 4, 16);
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    try {
      for (int64_t number = next++; number < count; number = next++) {
        visit(number);
        pulse::beat();
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> workers(std::min(threads, count));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
}

}  // namespace fairtrain::data
