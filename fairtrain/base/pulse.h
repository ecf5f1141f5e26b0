#pragma once

#include <cstdint>

/// A process-wide progress counter. Long work, such as reading a file or auditing a manifest, calls
/// beat() after each small piece, so that the watchdog can tell slow from stuck.
namespace fairtrain::pulse {

void beat();

/// The number of calls to beat() so far.
uint64_t count();

}  // namespace fairtrain::pulse
