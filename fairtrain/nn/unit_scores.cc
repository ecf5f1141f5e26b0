#include "fairtrain/nn/unit_scores.h"

#include <algorithm>
#include <numeric>

#include "fairtrain/ops/packing.h"
#include "fairtrain/ops/similarity.h"

namespace fairtrain::nn {

std::vector<int64_t> unit_counts(const Dictionaries& dictionaries, std::string_view task_name) {
  std::vector<int64_t> counts;
  for (int64_t set = 0; dictionaries.contains(unit_stream(set)); ++set)
    counts.push_back(dictionaries.at(unit_stream(set)).size());
  if (!counts.empty()) return counts;
  throw UserError({.what = "the model needs a label for each frame, and the task has none",
                   .fix = fmt::format("set task._name={} and task.fine_tuning=false", task_name)});
}

std::vector<UnitScores> UnitScorer::score(const Batch& batch, const Packed& encoded,
                                          const std::vector<int64_t>& rows) const {
  const at::Tensor predictions = project(ops::take_rows(encoded.values, rows));
  const std::vector<int64_t> owners = ops::owners(encoded.lengths);
  const std::vector<int64_t> starts = ops::starts_of(encoded.lengths);
  const int64_t width = units.front().size(1);
  std::vector<UnitScores> scores;
  for (int64_t set = 0; set < std::ssize(units); ++set) {
    const at::Tensor& labels = batch.stream(unit_stream(set)).values;
    std::vector<int64_t> places;
    for (const int64_t row : rows) {
      places.push_back(owners[row] * labels.size(1) +
                       std::min(label_of(row - starts[owners[row]]), labels.size(1) - 1));
    }
    const at::Tensor own =
        predictions.narrow(1, predictions.size(1) > width ? set * width : 0, width);
    scores.push_back({.logits = (by_cosine ? ops::unit_rows(own) : own.to(at::kFloat))
                                    .mm(units[set].t())
                                    .div(temperature),
                      .targets = ops::take_rows(labels.flatten(), places)});
  }
  return scores;
}

std::vector<int64_t> UnitScorer::other_rows(const Packed& encoded,
                                            const std::vector<int64_t>& rows) {
  std::vector<int64_t> all(encoded.values.size(0)), others;
  std::iota(all.begin(), all.end(), 0);
  std::ranges::set_difference(all, rows, std::back_inserter(others));
  return others;
}

int64_t UnitScorer::bytes_per_frame(const std::vector<int64_t>& unit_counts, int64_t width) {
  // In fp32: the logits, their softmax and its gradient, and a few vectors.
  return (4 * ops::starts_of(unit_counts).back() + 4 * width * std::ssize(unit_counts)) *
         int64_t{sizeof(float)};
}

}  // namespace fairtrain::nn
