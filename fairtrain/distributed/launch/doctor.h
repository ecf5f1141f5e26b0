#pragma once

#include "fairtrain/distributed/launch/launch.h"

namespace fairtrain::distributed {

/// Collective: a further part of the report. The first rank's text is printed.
using Examination = std::function<std::string(Group&)>;

/// Launches as training would, describes every machine, times an exchange between the ranks, runs
/// `examine`, and ends in advice. Returns the exit status: 0 if training could start.
int run_doctor(const LaunchOptions& options, const Process& process, const Examination& examine);

}  // namespace fairtrain::distributed
