#pragma once

#include <string>
#include <vector>

#include "fairtrain/core/criterion.h"
#include "fairtrain/core/task.h"

namespace fairtrain::train {

/// All that validation measures: the criterion's loss, then its evaluations, then the task's.
class Scoring {
 public:
  Scoring(const Criterion& criterion, const Task& task, const Model& model);

  const Criterion& criterion() const { return criterion_; }
  const std::vector<Evaluation>& evaluations() const { return evaluations_; }

  /// The names that count() adds to.
  std::vector<std::string> statistics() const;
  void count(const Pass& pass, Tally& tally) const;

  /// Adds the logged keys, from the statistics of `batches` batches.
  void summarize(const report::Totals& totals, double batches, report::Record& record) const;
  /// The logged keys by which checkpoints may be ranked.
  std::vector<std::string> scores() const;

 private:
  const Criterion& criterion_;
  std::vector<Evaluation> evaluations_;
};

}  // namespace fairtrain::train
