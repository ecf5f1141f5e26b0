#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/run/recipe.h"

/// The table with which a sweep ends.
namespace fairtrain::sweep {

struct BestScore {
  double value;
  int64_t update;
};

struct Standing {
  /// The best score on the first validation subset. A collapsed job has none.
  std::optional<BestScore> best;
  bool collapsed = false;  ///< Whether its latest validation found the model collapsed.
};

/// Reads a job's metrics.jsonl, if it has one.
Standing read_standing(const run::Recipe& job, const train::Ranking& ranking);

struct JobResult {
  int64_t number;
  std::string status;
  std::optional<BestScore> best;
  std::vector<config::Value> values;
  std::string folder;
};

class ResultTable {
 public:
  /// Ranks the jobs, those without a score last. `keys` name their `values`.
  ResultTable(std::vector<JobResult> jobs, const std::vector<std::string>& keys,
              const std::string& metric, bool maximize);

  /// The table as aligned text, with rounded scores.
  std::string text() const;

  /// The table as CSV. Text is quoted, and led by an apostrophe where a spreadsheet would take it
  /// for a formula.
  std::string csv() const;

 private:
  std::vector<std::vector<config::Value>> rows_;
};

}  // namespace fairtrain::sweep
