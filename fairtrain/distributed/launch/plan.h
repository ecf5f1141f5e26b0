#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/distributed/join/network.h"
#include "fairtrain/distributed/launch/launch.h"
#include "fairtrain/distributed/launch/launcher.h"

namespace fairtrain::distributed {

/// Which ranks of the job this command runs, and where they meet the others.
struct Plan {
  Launcher launcher;

  int size = 1;
  /// See Group::planned_size.
  int planned_size = 1;

  int first_rank = 0;
  int ranks_here = 1;
  /// The place of `first_rank` among its machine's ranks.
  int first_local_rank = 0;

  /// Whether all ranks run on this machine. If so, nothing listens beyond loopback.
  bool one_machine = true;
  /// The rendezvous address, where the store listens. Port 0 stands for any free one.
  Endpoint meeting;

  /// Notices of where the plan differs from what was asked.
  std::vector<std::string> notices;

  bool runs_whole_job() const { return ranks_here == size; }
};

/// The most ranks that a machine without GPUs can run, each with `state_bytes` of weights,
/// gradients and optimizer state. If the user `insisted` on a number, only memory limits it.
RankLimit limit_for_cpu(int cores, int64_t free_bytes, int64_t state_bytes, bool insisted);

/// `gpus` counts those that ranks may use on this machine. Throws UserError.
Plan make_plan(const LaunchOptions& options, const std::optional<Launcher>& launcher, int gpus,
               const RankLimit& limit = {});

}  // namespace fairtrain::distributed
