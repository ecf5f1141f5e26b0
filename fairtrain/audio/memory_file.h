#pragma once

#include <filesystem>
#include <span>

#include "fairtrain/base/descriptor.h"

namespace fairtrain::audio {

/// Gives samples in memory a path, so that whatever reads recordings can read them. No disk is
/// used.
class MemoryFile {
 public:
  /// Throws UserError if there are no samples, or the rate is out of range.
  MemoryFile(std::span<const float> mono, int64_t sample_rate);

  /// Valid in this process, while this object lives.
  std::filesystem::path path() const;

 private:
  Descriptor descriptor_;
};

}  // namespace fairtrain::audio
