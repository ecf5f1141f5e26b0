#include "fairtrain/train/validator.h"

#include <c10/core/GradMode.h>

#include "fairtrain/base/stop_signal.h"

namespace fairtrain::train {

void Validator::require_fit(int64_t updates_done) {
  const c10::NoGradGuard no_gradients;
  for (const Subset& subset : parts_.subsets) {
    const std::optional<data::Microbatch> ids = parts_.budget.doubtful_batch(subset);
    if (!ids) continue;
    parts_.group.advance("trying the longest validation batch", updates_done);
    const Batch batch = parts_.loader.request(*subset.dataset, *ids, key_.child("reading")).get();
    if (batch.size() == 0) continue;
    Tally unused(parts_.scoring.statistics(), parts_.group.device());
    const Step step{.update = updates_done, .kernels = parts_.kernels};
    try {
      score(Pass::over(batch, step, key_), subset, unused);
    } catch (const RunError&) {
      parts_.budget.refuse_validation(subset, *ids);
    }
  }
}

std::vector<Validation> Validator::validate(int64_t updates_done) {
  const c10::NoGradGuard no_gradients;
  std::vector<Validation> results;
  parts_.replicas.with_common_model([&] {
    for (const Subset& subset : parts_.subsets) {
      if (!parts_.signals.failed()) results.push_back(validate(subset, updates_done));
    }
  });
  return results;
}

Validation Validator::validate(const Subset& subset, int64_t updates_done) {
  const Stopwatch stopwatch;
  std::vector<std::string> names = Signals::with_votes(parts_.scoring.statistics());
  names.emplace_back(kSkipped);
  Tally tally(names, parts_.group.device());
  parts_.signals.guard([&] {
    while (!parts_.signals.failed_here() && !accumulate(subset, updates_done, tally)) {
      tally = Tally(names, parts_.group.device());
    }
  });

  parts_.signals.vote(tally);
  parts_.group.advance("exchanging scores", updates_done);
  const at::Tensor sums = tally.sums();
  parts_.group.all_reduce(sums);
  const report::Totals totals = tally.read(sums);
  parts_.signals.count_votes(totals);
  return {subset.name, totals, std::ssize(subset.microbatches), stopwatch.seconds(),
          tally.examples()};
}

bool Validator::accumulate(const Subset& subset, int64_t updates_done, Tally& tally) {
  const int64_t batches = std::ssize(subset.microbatches), stride = parts_.group.size();
  std::deque<std::shared_future<Batch>> ahead;
  int64_t requested = parts_.group.rank();
  for (int64_t place = requested; place < batches && requested_stop() == 0; place += stride) {
    for (; requested < batches && std::ssize(ahead) <= parts_.loader.prefetch();
         requested += stride) {
      ahead.push_back(parts_.loader.request(*subset.dataset, subset.microbatches[requested],
                                            key_.child("reading")));
    }
    parts_.group.advance("reading data", updates_done);
    const Step step{.update = updates_done, .kernels = parts_.kernels};
    const Batch& batch = ahead.front().get();
    tally.add(kSkipped, std::ssize(subset.microbatches[place]) - batch.size());
    for (const Batch& piece : parts_.budget.split(batch)) {
      parts_.group.advance("validating", updates_done);
      if (!score(Pass::over(piece, step, key_.child(place)), subset, tally)) return false;
    }
    ahead.pop_front();
  }
  return true;
}

bool Validator::score(const Pass& pass, const Subset& subset, Tally& tally) {
  return parts_.budget.attempt(
      pass, *subset.dataset, [&] { parts_.scoring.count(pass.to(parts_.group.device()), tally); });
}

}  // namespace fairtrain::train
