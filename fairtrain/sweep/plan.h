#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/run/recipe.h"

namespace fairtrain::sweep {

struct SweepOptions {
  std::optional<std::string> folder;
  std::string subfolder;

  static SweepOptions declare(const config::Reader& reader);
};

struct SweepJob {
  run::Recipe recipe;
  /// Its values of the sweep's `keys`.
  std::vector<config::Value> values;
};

/// A sweep whose jobs are all valid, and write to folders of their own.
struct SweepPlan {
  std::filesystem::path folder;
  /// The keys and config groups in which the jobs differ.
  std::vector<std::string> keys;
  std::vector<SweepJob> jobs;
};

/// Checks a sweep's jobs and plans their folders; a job that ran before gets its folder again.
/// Throws one UserError with what is wrong in any job.
SweepPlan plan_sweep(const std::vector<config::Job>& composed, const std::string& config_name,
                     const Catalog& catalog);

/// `jobs` with `hydra.sweep.dir` at its default if it was not set. The same sweep always gets the
/// same default.
std::vector<config::Job> with_sweep_folder(std::vector<config::Job> jobs,
                                           const std::string& config_name, const Catalog& catalog);

/// Eight hex digits that identify `text`.
std::string short_digest(std::string_view text);

}  // namespace fairtrain::sweep
