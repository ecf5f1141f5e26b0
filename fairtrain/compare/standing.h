#pragma once

#include <optional>
#include <string>

#include "fairtrain/compare/history.h"
#include "fairtrain/compare/run_log.h"

/// Which of a run's validations is its best.
namespace fairtrain::compare {

/// The number by which runs are ranked.
struct Score {
  std::string metric;
  std::string subset;
  bool maximize = false;

  bool better(double value, double than) const { return maximize ? value > than : value < than; }
  bool operator==(const Score&) const = default;
};

struct Standing {
  /// The first of the best finite scores. A collapsed run has none.
  std::optional<Point> best;
  bool collapsed = false;  ///< Whether its latest validation found the model collapsed.
};

Standing standing_of(const History& history, const RunLog& log, const Score& score);

}  // namespace fairtrain::compare
