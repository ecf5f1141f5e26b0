#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fairtrain/run/recipe.h"

namespace fairtrain::sweep {

/// Where a job runs: its `hydra.sweep.dir` and `hydra.sweep.subdir`.
struct JobPlace {
  std::filesystem::path folder;
  std::string subfolder;

  bool operator==(const JobPlace&) const = default;
};

/// Adding a value to a sweep changes its jobs' numbers, and its default folder. This returns
/// `places`, changed so that a job that ran before gets its folder again and a new job gets a free
/// one. It looks in the sweep's folder and, if that `is_default`, in those of the same config's
/// other sweeps. `keys` are the swept keys.
std::vector<JobPlace> reuse_earlier_jobs(std::vector<JobPlace> places,
                                         const std::vector<run::Recipe>& recipes,
                                         const std::vector<std::string>& keys, bool is_default);

}  // namespace fairtrain::sweep
