#pragma once

#include <string>
#include <vector>

#include "fairtrain/compare/run.h"

namespace fairtrain::compare {

/// Runs whose scores can be compared.
struct Leaderboard {
  std::vector<Run> runs;          ///< At least one. The best first, those without a score last.
  std::vector<std::string> keys;  ///< The options in which they differ.

  const Score& score() const { return runs.front().score; }

  /// Such as "wer on valid, lowest first".
  std::string title() const;
};

/// A leaderboard for each score, in the order of their first runs.
std::vector<Leaderboard> rank_runs(std::vector<Run> runs);

}  // namespace fairtrain::compare
