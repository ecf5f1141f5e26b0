#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

#include "fairtrain/tuning/finding.h"
#include "fairtrain/tuning/site.h"

namespace fairtrain::tuning {

/// The findings of one fingerprint, a small file each, which any number of processes may share.
/// Nothing here throws: a file that is unreadable or damaged counts as absent.
class FindingCache {
 public:
  using Time = std::chrono::system_clock::time_point;

  FindingCache(const Site& site, const std::string& fingerprint);

  /// The cached finding of a trial. A failure or a slow time may have been the machine's fault, so
  /// it expires after a day.
  std::optional<Finding> find(const Trial& trial,
                              Time now = std::chrono::system_clock::now()) const;

  /// Caches a finding, unless the op was untried. Logs once if the folder cannot be written.
  void keep(const Trial& trial, const Finding& finding);

  void clear() const;

 private:
  std::filesystem::path file_of(const Trial& trial) const;

  std::filesystem::path folder_;
  bool judges_speed_;
  bool writable_ = true;
};

}  // namespace fairtrain::tuning
