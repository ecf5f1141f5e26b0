#pragma once

#include <cstdint>

/// A process-wide progress counter. Long work, such as reading a file or auditing a manifest, calls
/// beat() after each small piece, so that the watchdog can tell slow from stuck.
namespace fairtrain::pulse {

void beat();

/// A number that has risen if there was progress since it was last read.
uint64_t count();

/// Counts as progress while it exists, for up to half an hour. It is for one call that cannot be
/// cut into pieces, such as an fsync in which a network file system uploads the whole file.
class LongCall {
 public:
  LongCall();
  LongCall(const LongCall&) = delete;
  LongCall& operator=(const LongCall&) = delete;
  ~LongCall();
};

}  // namespace fairtrain::pulse
