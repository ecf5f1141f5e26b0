#include "fairtrain/train/learner.h"

#include <cmath>
#include <numeric>

#include "fairtrain/base/log.h"
#include "fairtrain/train/statistics.h"

namespace fairtrain::train {

Outcome Learner::learn(const Update& update, int64_t updates_done, double rate) {
  const distributed::Gradients gradients = compute_gradients(update, updates_done);
  if (nothing_was_usable(update, gradients.totals)) return {.totals = gradients.totals};
  if (!parts_.scaler.observe(gradients.overflowed)) explain_divergence(update, updates_done);
  if (gradients.overflowed) {
    log::info("NOTE: gradient overflow detected, ignoring gradient, setting loss scale to: {}",
              parts_.scaler.scale());
  }

  if (std::isfinite(gradients.norm)) {
    const double clip = clip_norm_ > 0 ? std::min(1.0, clip_norm_ / (gradients.norm + 1e-6)) : 1;
    parts_.optimizer.step(gradients.factor * clip, rate);
  }
  const bool counted = std::isfinite(gradients.reported_norm);
  if (counted) parts_.replicas.finish_update(updates_done);
  return {.totals = gradients.totals,
          .counted = counted,
          .gradient_norm = gradients.reported_norm,
          .clipped = clip_norm_ > 0 && gradients.reported_norm > clip_norm_};
}

bool Learner::nothing_was_usable(const Update& update, const report::Totals& totals) {
  constexpr int64_t kMostInARow = 100;
  empty_in_a_row_ = totals[kUsed] == 0 ? empty_in_a_row_ + 1 : 0;
  if (empty_in_a_row_ < kMostInARow) return empty_in_a_row_ > 0;
  throw UserError({.what = fmt::format("{} updates in a row had no usable utterance", kMostInARow),
                   .where = parts_.dataset.describe(update.plan.microbatches.front().front()),
                   .fix = "check that the audio is still there, with fairtrain-prepare --check"});
}

distributed::Gradients Learner::compute_gradients(const Update& update, int64_t updates_done) {
  while (true) {
    parts_.replicas.begin_update(updates_done);
    Tally tally = new_tally();
    Effort effort{WorkTimer(parts_.group.device())};
    if (!accumulate(update, updates_done, tally, effort)) tally.add(kOutOfMemory, 1);
    parts_.signals.vote(tally);

    parts_.group.advance("exchanging gradients", updates_done);
    distributed::Gradients gradients = parts_.replicas.mean_gradients(tally, parts_.scaler.scale());
    parts_.signals.count_votes(gradients.totals);
    if (effort.audio_seconds > 0) {
      const double seconds = effort.reading_seconds + effort.forward.seconds();
      parts_.group.note_work(seconds / effort.audio_seconds);
    }
    if (gradients.totals[kOutOfMemory] == 0) return gradients;
    log::notice("memory ran out on {} of {} ranks; update {} is made again, in smaller pieces",
                gradients.totals[kOutOfMemory], parts_.group.size(), updates_done + 1);
  }
}

bool Learner::accumulate(const Update& update, int64_t updates_done, Tally& tally, Effort& effort) {
  const at::Device device = parts_.group.device();
  double samples = 0;
  for (const Update::Microbatch& microbatch : update.microbatches) {
    parts_.group.advance("reading data", updates_done);
    const Stopwatch waiting;
    const Batch& batch = microbatch.batch.get();
    tally.add(kDataSeconds, waiting.seconds() / parts_.group.size());
    effort.reading_seconds += waiting.seconds();
    tally.add(kUsed, batch.size());
    tally.add(kSkipped, std::ssize(update.plan.microbatches[microbatch.place]) - batch.size());
    if (batch.size() == 0) continue;

    const std::vector<Batch> pieces = parts_.budget.split(batch);
    for (const Batch& piece : pieces) {
      const bool last = &microbatch == &update.microbatches.back() && &piece == &pieces.back();
      const bool fitted = parts_.budget.attempt(piece, parts_.dataset, [&] {
        parts_.group.advance("training", updates_done);
        const Step step = begin_step(updates_done, microbatch.place, piece);
        at::Tensor loss;
        effort.forward.time([&] { loss = parts_.criterion.loss(piece.to(device), step, tally); });
        if (last) parts_.group.advance("exchanging gradients", updates_done);
        parts_.replicas.backward(loss.mul(parts_.scaler.scale()), last);
      });
      if (!fitted) return false;
    }
    const std::vector<int64_t>& lengths = batch.stream(kAudio).lengths;
    samples += static_cast<double>(std::reduce(lengths.begin(), lengths.end()));
  }
  effort.audio_seconds = samples / parts_.model.audio_input().sample_rate;
  tally.add(kAudioSeconds, effort.audio_seconds);
  return true;
}

Step Learner::begin_step(int64_t updates_done, int64_t place, const Batch& piece) const {
  const RandomKey key = key_.child(updates_done).child(place);
  const RandomKey noise = key.child("dropout").child(piece.first_row);
  seed_device(parts_.group.device(), noise);
  return {.training = true,
          .update = updates_done,
          .key = key,
          .noise = noise,
          .recompute = parts_.budget.recomputes(piece)};
}

Tally Learner::new_tally() const {
  std::vector<std::string> names = parts_.criterion.statistics();
  for (const std::string_view name : {kAudioSeconds, kDataSeconds, kUsed, kSkipped, kOutOfMemory}) {
    names.emplace_back(name);
  }
  return {Signals::with_votes(std::move(names)), parts_.group.device()};
}

}  // namespace fairtrain::train
