#include "fairtrain/train/learner.h"

#include <cmath>
#include <numeric>

#include "fairtrain/base/log.h"
#include "fairtrain/train/statistics.h"

namespace fairtrain::train {

namespace {

/// A zero whose backward pass reaches a weight, so that ranks exchange as usual.
at::Tensor zero_with_gradient(const Parameters& parameters) {
  return parameters.leaves()[parameters.training().at(0)].tensor.flatten()[0].mul(0).to(at::kFloat);
}

}  // namespace

std::optional<Outcome> Learner::learn(const Update& update, int64_t updates_done, double rate) {
  update_in_epoch_ = update.plan.number_in_epoch - 1;
  full_size_ = update.plan.full_size;
  const distributed::Gradients gradients = compute_gradients(update, updates_done);
  if (parts_.signals.failed()) return std::nullopt;
  if (nothing_was_usable(update, gradients.totals)) return Outcome{.totals = gradients.totals};
  if (!parts_.scaler.observe(gradients.overflowed)) {
    explain_divergence(update, updates_done);
    return std::nullopt;
  }
  if (gradients.overflowed) {
    log::info("NOTE: gradient overflow detected, ignoring gradient, setting loss scale to: {}",
              parts_.scaler.scale());
  }

  if (std::isfinite(gradients.norm)) {
    const double clip = clip_norm_ > 0 ? std::min(1.0, clip_norm_ / (gradients.norm + 1e-6)) : 1;
    parts_.optimizer.step(gradients.factor * clip, rate);
  }
  const bool applied = std::isfinite(gradients.reported_norm);
  if (applied) {
    parts_.replicas.finish_update(updates_done);
    parts_.model.parameters().buffers().finish_update(
        [this](const at::Tensor& sums) { parts_.group.all_reduce(sums); });
    if (!update.microbatches.empty()) last_learned_ = update.microbatches.front().batch;
    scaler_when_learned_ = parts_.scaler;
  }
  return Outcome{.totals = gradients.totals,
                 .applied = applied,
                 .gradient_norm = gradients.reported_norm,
                 .clipped = clip_norm_ > 0 && gradients.reported_norm > clip_norm_};
}

bool Learner::nothing_was_usable(const Update& update, const report::Totals& totals) {
  constexpr int64_t kMostInARow = 100;
  empty_in_a_row_ = totals[kUsed] == 0 ? empty_in_a_row_ + 1 : 0;
  if (empty_in_a_row_ < kMostInARow) return empty_in_a_row_ > 0;
  parts_.signals.guard([&] {
    throw UserError({.what = fmt::format("{} updates in a row had no usable {}", kMostInARow,
                                         parts_.dataset.unit().row()),
                     .where = parts_.dataset.describe(update.plan.microbatches.front().front()),
                     .fix = "check that the data is still there, with fairtrain-prepare --check"});
  });
  return true;
}

distributed::Gradients Learner::compute_gradients(const Update& update, int64_t updates_done) {
  while (true) {
    parts_.replicas.begin_update(updates_done);
    Tally tally = new_tally();
    Effort effort{WorkTimer(parts_.group.device())};
    if (!parts_.signals.failed_here()) {
      parts_.signals.guard([&] {
        if (!accumulate(update, updates_done, tally, effort)) tally.add(kOutOfMemory, 1);
      });
    }
    parts_.signals.vote(tally);

    parts_.group.advance("exchanging gradients", updates_done);
    distributed::Gradients gradients = parts_.replicas.mean_gradients(tally, parts_.scaler.scale());
    parts_.signals.count_votes(gradients.totals);
    if (effort.work > 0) {
      const double seconds = effort.reading_seconds + effort.forward.seconds();
      parts_.group.note_work(seconds / effort.work);
    }
    if (gradients.totals[kOutOfMemory] == 0 || parts_.signals.failed()) return gradients;
    log::notice("memory ran out on {} of {} ranks; update {} is made again, in smaller pieces",
                gradients.totals[kOutOfMemory], parts_.group.size(), updates_done + 1);
  }
}

bool Learner::accumulate(const Update& update, int64_t updates_done, Tally& tally, Effort& effort) {
  Pass pass{.step = training_step(updates_done)};
  pass.step.derived = DerivedWeights::for_one_update();
  double elements = 0;
  for (const Update::Microbatch& microbatch : update.microbatches) {
    parts_.group.advance("reading data", updates_done);
    const Stopwatch waiting;
    const Batch& batch = microbatch.batch.get();
    tally.add(kDataSeconds, waiting.seconds() / parts_.group.size());
    effort.reading_seconds += waiting.seconds();
    tally.add(kUsed, batch.size());
    tally.add(kSkipped, std::ssize(update.plan.microbatches[microbatch.place]) - batch.size());
    if (batch.size() == 0) continue;

    for (const Batch& piece : parts_.budget.split(batch)) {
      if (!pass.parts.empty() && !parts_.budget.can_merge(pass, piece)) {
        if (!run_pass(pass, /*last=*/false, tally, effort)) return false;
        pass.parts.clear();
      }
      pass.parts.push_back(part_of(piece, updates_done, microbatch.place));
    }
    const std::vector<int64_t>& lengths = batch.stream(unit_.stream).lengths;
    elements += static_cast<double>(std::reduce(lengths.begin(), lengths.end()));
  }
  if (!pass.parts.empty() && !run_pass(pass, /*last=*/true, tally, effort)) return false;

  effort.work = elements * unit_.per_element;
  tally.add(unit_.key, effort.work);
  return true;
}

bool Learner::run_pass(const Pass& pass, bool last, Tally& tally, Effort& effort) {
  return parts_.budget.attempt(pass, parts_.dataset, [&] {
    const Step& step = pass.step;
    parts_.group.advance("training", step.update);
    if (last) step.derived.begin_last_pass();

    at::Tensor loss;
    effort.forward.time([&] {
      Pass on_device = pass.to(parts_.group.device());
      on_device.step.recompute = parts_.budget.recomputes(pass);
      parts_.model.parameters().buffers().record(
          [&] { loss = parts_.criterion.loss(on_device, tally).sum.mul(parts_.scaler.scale()); });
    });
    if (last) {
      parts_.group.advance("exchanging gradients", step.update);
      loss = step.derived.with_collected_gradients(loss);
    }
    // Freezing and layer drop may leave a pass no weight that trains.
    if (!loss.requires_grad()) loss = loss.add(zero_with_gradient(parts_.model.parameters()));
    parts_.replicas.backward(loss, last);
  });
}

Pass::Part Learner::part_of(const Batch& piece, int64_t updates_done, int64_t place) const {
  const RandomKey key = key_.child(updates_done).child(place);
  return {piece, key, key.child("dropout").child(piece.first_row), place};
}

Step Learner::training_step(int64_t updates_done) const {
  return {.training = true,
          .update = updates_done,
          .update_in_epoch = update_in_epoch_,
          .microbatches = full_size_,
          .kernels = parts_.kernels};
}

Tally Learner::new_tally() const {
  std::vector<std::string> names = parts_.criterion.statistics();
  names.push_back(unit_.key);
  for (const std::string_view name : {kDataSeconds, kUsed, kSkipped, kOutOfMemory}) {
    names.emplace_back(name);
  }
  return {Signals::with_votes(std::move(names)), parts_.group.device()};
}

}  // namespace fairtrain::train
