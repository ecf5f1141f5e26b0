#pragma once

#include <functional>

#include "fairtrain/base/child.h"
#include "fairtrain/distributed/launch/plan.h"

namespace fairtrain::distributed {

/// Forks this command's ranks, hands stop signals on to them, and returns the command's exit status
/// once none is left. A rank that fails sends an encoded Verdict on its channel, and the first one
/// is printed last of all. `started` runs in the parent after the forks.
int supervise(const Plan& plan, const std::function<int(int rank, const Channel&)>& run_rank,
              const std::function<void()>& started);

}  // namespace fairtrain::distributed
