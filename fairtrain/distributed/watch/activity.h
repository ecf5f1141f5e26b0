#pragma once

#include <cstdint>
#include <ctime>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>

#include "fairtrain/base/deadline.h"

namespace fairtrain::distributed {

/// What a rank tells the others about itself, a few times a second.
struct Status {
  /// Rises for as long as the process runs and reaches the store.
  uint64_t heartbeat = 0;
  /// Rises for as long as its work advances.
  uint64_t progress = 0;
  /// The collectives that it has entered.
  uint64_t collectives = 0;
  std::string phase = "starting";
  int64_t update = 0;
  /// The purpose of the collective that it waits in, as far as that is known.
  std::string waits_in;
  /// The median of its recent Group::note_work values, or 0 while they are too few.
  double pace = 0;
  bool finished = false;

  static auto fields(auto& self) {
    return std::tie(self.heartbeat, self.progress, self.collectives, self.phase, self.update,
                    self.waits_in, self.pace, self.finished);
  }
};

/// Collects this rank's Status. Any thread may use it.
class Activity {
 public:
  /// With `cpu_time_counts`, CPU time used by the constructing thread counts as progress. That
  /// suits a CPU, where one microbatch can take minutes, but not a GPU, where waiting spins.
  explicit Activity(bool cpu_time_counts);

  void advance(std::string_view phase, int64_t update);
  void note_work(double seconds);
  void finish();
  void count_collectives_with(std::function<uint64_t()> counter);

  Status status();

  /// Marks a wait for other ranks.
  class Wait {
   public:
    Wait(Activity& activity, std::string_view purpose);
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait();

   private:
    Activity& activity_;
  };

 private:
  void credit_cpu_time();

  std::mutex mutex_;
  Status status_;
  std::deque<double> recent_work_;
  std::function<uint64_t()> count_collectives_;

  bool cpu_time_counts_;
  clockid_t cpu_clock_{};
  Seconds cpu_time_{0};
  Clock::time_point cpu_time_read_ = Clock::now();
};

}  // namespace fairtrain::distributed
