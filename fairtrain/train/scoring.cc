#include "fairtrain/train/scoring.h"

#include <algorithm>
#include <iterator>

namespace fairtrain::train {

Scoring::Scoring(const Criterion& criterion, const Task& task, const Model& model)
    : criterion_(criterion), evaluations_(criterion.evaluations()) {
  std::ranges::copy(task.evaluations(model), std::back_inserter(evaluations_));
  std::ranges::copy(model.evaluations(task.dictionaries()), std::back_inserter(evaluations_));
}

std::vector<std::string> Scoring::statistics() const {
  std::vector<std::string> names = criterion_.statistics();
  for (const Evaluation& evaluation : evaluations_) {
    std::ranges::copy(evaluation.metric->statistics(), std::back_inserter(names));
  }
  return names;
}

void Scoring::count(const Pass& pass, Tally& tally) const {
  const Outputs outputs = criterion_.loss(pass, tally).outputs;
  for (const auto& [generator, metric] : evaluations_) {
    metric->count(pass, generator->generate(pass, outputs), tally);
  }
}

void Scoring::summarize(const report::Totals& totals, double batches,
                        report::Record& record) const {
  criterion_.summarize(totals, batches, record);
  for (const Evaluation& evaluation : evaluations_) evaluation.metric->summarize(totals, record);
}

std::vector<std::string> Scoring::scores() const {
  std::vector<std::string> keys = criterion_.scores();
  for (const Evaluation& evaluation : evaluations_) {
    std::ranges::copy(evaluation.metric->scores(), std::back_inserter(keys));
  }
  return keys;
}

}  // namespace fairtrain::train
