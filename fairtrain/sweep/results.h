#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/compare/standing.h"
#include "fairtrain/run/recipe.h"

/// The table with which a sweep ends.
namespace fairtrain::sweep {

/// A job's best score on its first validation subset.
compare::Standing read_standing(const run::Recipe& job, const train::Ranking& ranking);

struct JobResult {
  int64_t number;
  std::string status;
  std::optional<compare::Point> best;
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
