#pragma once

#include "fairtrain/distributed/launch.h"

namespace fairtrain::distributed {

/// Launches as training would, describes every machine, times an exchange between the ranks, and
/// ends in advice. Returns the exit status: 0 if training could start.
int run_doctor(const LaunchOptions& options, const Process& process);

}  // namespace fairtrain::distributed
