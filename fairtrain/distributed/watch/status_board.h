#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "fairtrain/distributed/join/members.h"
#include "fairtrain/distributed/join/store.h"
#include "fairtrain/distributed/watch/activity.h"
#include "fairtrain/distributed/watch/verdict.h"

namespace fairtrain::distributed {

/// Shares the ranks' statuses through the store: every rank posts its own, and the first to fail
/// posts why. A background thread talks to the store, so no call here waits on the network for
/// longer than it says.
class StatusBoard {
 public:
  struct View {
    /// Each rank's status, as last read.
    std::vector<Status> statuses;
    /// How many times the statuses were read.
    uint64_t readings = 0;
    /// The store's process has gone.
    bool lost = false;
    std::optional<Verdict> verdict;
  };

  StatusBoard(std::shared_ptr<Store> store, const Member& self, std::shared_ptr<Activity> activity);

  /// The time between readings, which grows with the job.
  Seconds period() const;

  View view() const;

  /// Waits until every rank has finished, the store is lost, or there is a verdict.
  void await_others();

  /// Posts `verdict` unless another rank was first, and returns the first verdict. Empty if the
  /// store does not answer.
  std::optional<Verdict> propose(const Verdict& verdict);

  /// Stops posting, and gives the other ranks just the time to read the verdict and fall silent:
  /// mpirun kills what is left two seconds after a rank's death. Returns whether this rank was the
  /// first to sign off among those that share its console.
  bool sign_off();

  /// After sign_off(), waits a while for all ranks to sign off, because the store ends with rank 0.
  void linger();

 private:
  struct Courier;
  std::shared_ptr<Courier> courier_;
};

}  // namespace fairtrain::distributed
