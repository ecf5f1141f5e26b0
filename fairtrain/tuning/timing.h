#pragma once

#include "fairtrain/tuning/finding.h"
#include "fairtrain/tuning/workload.h"

namespace fairtrain::tuning {

/// Times the tuned form and the reference in turns, after warming both up. Each has `rounds`
/// rounds, which on a GPU hold many calls.
Times time_forms(const Workload& workload, bool trains, at::Device device, int rounds);

}  // namespace fairtrain::tuning
