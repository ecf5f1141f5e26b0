#pragma once

#include <functional>

#include "fairtrain/sweep/plan.h"

namespace fairtrain::sweep {

/// Trains one job, and returns its exit status.
using Train = std::function<int(const run::Recipe&)>;

/// Runs each job that has not finished before in a forked process, as many at once as there are
/// GPUs for, and ends with the table of results. Returns the command's exit status. Call it on the
/// process's only thread.
int run_sweep(const SweepPlan& plan, const Train& train);

}  // namespace fairtrain::sweep
