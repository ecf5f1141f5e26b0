#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/base/child.h"
#include "fairtrain/distributed/join/members.h"
#include "fairtrain/distributed/watch/activity.h"

/// Puts into words what went wrong in a running job. Statuses are by rank.
namespace fairtrain::distributed {

/// A status in words, such as "reading data, update 12".
std::string describe(const Status& status);

/// The error for a job in which no rank has advanced for `waited`. It names the ranks that the
/// others wait for.
Problem diagnose_stall(const Members& members, const std::vector<Status>& statuses, Seconds waited);

/// The error for `silent` ranks, which have sent no heartbeat for `waited`.
Problem diagnose_silence(const Members& members, const std::vector<Status>& statuses,
                         const std::vector<int>& silent, Seconds waited);

/// The error for a process, `name`, that ended without reporting one. Only its parent knows `exit`.
Problem diagnose_death(const std::string& name, const std::optional<Exit>& exit);

struct SlowRank {
  int rank;
  /// The rank's time per unit of work, divided by the median rank's.
  double ratio;
};

std::vector<SlowRank> find_slow_ranks(const std::vector<Status>& statuses);

}  // namespace fairtrain::distributed
