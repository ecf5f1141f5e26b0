#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fairtrain/config/value.h"

namespace fairtrain::compare {

struct RunFiles {
  std::filesystem::path folder;       ///< The run's folder, spelled as the user would.
  std::filesystem::path save_folder;  ///< Where its metrics.jsonl is, or will be.
  config::Value options;              ///< Null if its config is missing or damaged.
};

/// The runs that `paths` name, each once. A path is a run's folder, its checkpoints folder, or a
/// folder with runs somewhere below. Throws one UserError for all paths that name no run.
std::vector<RunFiles> find_runs(const std::vector<std::string>& paths);

}  // namespace fairtrain::compare
