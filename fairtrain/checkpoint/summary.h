#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/checkpoint/node.h"

namespace fairtrain::checkpoint {

/// What a fairtrain or fairseq checkpoint says of its run, whatever the model.
struct RunSummary {
  std::optional<std::string> model_name;
  std::optional<int64_t> updates;
  std::optional<int64_t> epoch;
  bool has_optimizer = false;

  std::string metric;  ///< The metric that ranks the run's checkpoints.
  bool maximize = false;
  std::optional<double> best_score;  ///< The run's best validation score so far.
  std::optional<double> score;       ///< This checkpoint's score. Only fairseq stores it.
  std::string valid_subset;          ///< The validation subset that is scored.
  /// What a score measures, in words. Two scores are comparable only if their meanings are equal.
  std::string score_meaning;

  /// Reads the summary from a checkpoint. An entry that is absent, or of an unexpected type, is
  /// left out.
  static RunSummary of(const Node& content);
};

enum class Choice { kLast, kBest };

/// The `count` last or best of the checkpoints that a run left in `folder`, the latest or best
/// first. Files of the same update count once. Throws UserError if there are fewer.
std::vector<std::filesystem::path> choose_checkpoints(const std::filesystem::path& folder,
                                                      Choice choice, int64_t count);

}  // namespace fairtrain::checkpoint
