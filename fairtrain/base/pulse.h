#pragma once

#include <cstdint>

/// A process-wide sign of life. Long work, such as reading a file or auditing a manifest, beats
/// after each small piece, so that a watchdog can tell slow from stuck.
namespace fairtrain::pulse {

void beat();

/// The beats so far.
uint64_t count();

}  // namespace fairtrain::pulse
