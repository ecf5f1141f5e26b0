#pragma once

#include <functional>
#include <memory>
#include <string>

#include "fairtrain/distributed/join/store.h"
#include "fairtrain/distributed/launch/launch.h"
#include "fairtrain/distributed/watch/activity.h"

namespace fairtrain::distributed {

/// All that a rank needs to connect to the others.
struct ConnectionInfo {
  int rank = 0;
  int size = 1;
  int planned_size = 1;
  int local_size = 1;
  /// The index of the rank's GPU, or -1 on a CPU.
  int gpu = -1;
  Backend backend = Backend::kGloo;
  StoreAddress store;
  /// The address at which the other ranks reach this one.
  std::string address;
};

struct Connection {
  std::shared_ptr<Group> group;
  /// Collective: lets the back end finish its work. The group is of no use afterwards.
  std::function<void()> close;
};

/// Collective: connects this rank to the others, and makes its GPU current. The group reports to
/// `activity`, which must outlive it.
Connection connect_group(const ConnectionInfo& info, Activity& activity);

/// Collective: sums `bytes` of floats over the ranks `rounds` times, and returns the seconds that
/// a round took. Throws RunError if a sum is wrong, as happens with broken peer-to-peer copies.
double time_all_reduce(Group& group, int64_t bytes, int rounds);

/// Collective: connects through NCCL, calls `connected`, and tries each kind of exchange.
void try_nccl(const ConnectionInfo& info, const std::function<void()>& connected);

}  // namespace fairtrain::distributed
