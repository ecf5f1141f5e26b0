#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/distributed/watch/activity.h"
#include "fairtrain/base/child.h"
#include "fairtrain/distributed/join/roster.h"

/// Puts into words what went wrong in a running job. Statuses are by rank.
namespace fairtrain::distributed {

/// "reading data, update 12".
std::string describe(const Status& status);

/// No rank has advanced for `waited`. Names those that the others wait for.
Problem diagnose_stall(const Roster& roster, const std::vector<Status>& statuses, Seconds waited);

/// The `silent` ranks have sent no heartbeat for `waited`.
Problem diagnose_silence(const Roster& roster, const std::vector<Status>& statuses,
                         const std::vector<int>& silent, Seconds waited);

/// The process of `name` has ended without an error of its own. `exit` is known to its parent only.
Problem diagnose_death(const std::string& name, const std::optional<Exit>& exit);

struct SlowRank {
  int rank;
  /// Its time for the same audio, over the median rank's.
  double ratio;
};

std::vector<SlowRank> find_slow_ranks(const std::vector<Status>& statuses);

}  // namespace fairtrain::distributed
