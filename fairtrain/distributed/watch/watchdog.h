#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "fairtrain/distributed/join/join.h"
#include "fairtrain/distributed/watch/status_board.h"

namespace fairtrain::distributed {

/// Watches the job from one rank, on a thread of its own, and ends this process when any rank has
/// failed, died or gone silent, or when none advances. All ranks end with the same verdict.
class Watchdog {
 public:
  /// Passes the verdict to the user. `speaks` is true for one of the ranks that share a console:
  /// the one that should print.
  using Announce = std::function<void(const Verdict&, bool speaks)>;

  /// A `timeout` that is not positive makes silence and stalls a matter of warnings only.
  Watchdog(const Plan& plan, int rank, Joined joined, Seconds timeout,
           std::shared_ptr<Activity> activity, Announce announce);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// Marks this rank as finished, and waits until all ranks are.
  void finish();

  /// Tells the other ranks that this one has failed, announces the job's first failure, which need
  /// not be this one, and returns its exit status.
  int fail(const std::exception& error);

 private:
  /// How long a counter has stood still.
  struct Stillness {
    uint64_t count = 0;
    Seconds time{0};

    void observe(uint64_t latest, Seconds passed);
  };

  void watch();
  void stop_watching();
  StatusBoard::View look();
  std::optional<Verdict> find_death(const StatusBoard::View& view) const;
  std::optional<Verdict> find_hang(const StatusBoard::View& view, Seconds passed);
  std::vector<int> silent_ranks(Seconds waited) const;
  Problem diagnose_hang(const StatusBoard::View& view, Seconds waited) const;
  void warn_of_hang(const StatusBoard::View& view, Seconds waited,
                    const std::string& outlook) const;
  void warn_of_slow_ranks(const StatusBoard::View& view);
  Problem lost_store(const StatusBoard::View& view, std::optional<Seconds> silence) const;
  bool speaks_without_store() const;
  int conclude(const Verdict& own);

  const Plan plan_;
  const int rank_;
  const Joined joined_;
  const Seconds timeout_;
  const std::shared_ptr<Activity> activity_;
  const Announce announce_;
  const pid_t parent_;
  std::optional<StatusBoard> board_;

  /// An idle connection to the next rank, which the kernel breaks when that process dies. Missing
  /// heartbeats alone cannot tell a dead rank from a frozen one, and NCCL does not notice at all.
  Descriptor lifeline_;

  Stillness store_;
  Stillness work_;
  std::vector<Stillness> heartbeats_;
  Seconds next_warning_{0};
  std::set<int> known_slow_;

  std::once_flag concluded_;
  int status_ = kExitRunFailed;

  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace fairtrain::distributed
