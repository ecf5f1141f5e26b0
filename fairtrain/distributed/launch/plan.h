#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/distributed/launch/launch.h"
#include "fairtrain/distributed/launch/launcher.h"
#include "fairtrain/distributed/join/network.h"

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

  /// Then nothing listens beyond loopback.
  bool one_machine = true;
  /// Where the store is. Port 0 stands for any free one.
  Endpoint meeting;

  /// Where the plan departs from what was asked.
  std::vector<std::string> notices;

  bool runs_whole_job() const { return ranks_here == size; }
};

/// `gpus` counts those that ranks may use on this machine. Throws UserError.
Plan make_plan(const LaunchOptions& options, const std::optional<Launcher>& launcher, int gpus);

}  // namespace fairtrain::distributed
