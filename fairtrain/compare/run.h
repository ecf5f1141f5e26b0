#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fairtrain/compare/find_runs.h"
#include "fairtrain/compare/sketch.h"
#include "fairtrain/compare/standing.h"

namespace fairtrain::compare {

/// What the user asked to rank by. Whatever is empty is each run's own.
struct ScoreChoice {
  std::string metric;
  std::string subset;
  bool maximize = false;  ///< If false, the direction follows from the run and the metric's name.
};

/// All that is shown of one run. Its size does not depend on the run's length.
struct Run {
  std::string folder;
  config::Value options;  ///< Null if they are unknown.
  std::string status;
  int64_t updates = 0;
  Score score;
  std::optional<Point> best;
  /// The criterion, if the run ranks itself by its loss. Losses of two criteria do not compare.
  std::string loss_of;
  std::set<std::string> subsets;  ///< Those that it has validated on.
  std::set<std::string> metrics;  ///< Those that its validations gave.
  std::vector<Sketch> sketches;

  /// Logs a warning for what it has to leave out or guess. Throws UserError.
  static Run read(RunFiles files, const ScoreChoice& choice);
};

}  // namespace fairtrain::compare
