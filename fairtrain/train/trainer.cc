#include "fairtrain/train/trainer.h"

namespace fairtrain::train {

Trainer::Trainer(Parts parts, Ranking ranking, Progress start)
    : parts_(parts),
      ranking_(std::move(ranking)),
      progress_(std::move(start)),
      earlier_seconds_(progress_.seconds) {}

void Trainer::run() {
  Signals& signals = parts_.signals;
  try {
    loop();
    if (!signals.stopping()) {
      // The last save may yet fail, and checkpoint_last alone may still fit.
      parts_.saver.wait();
      signals.count_errors();
    }
    if (signals.stop_signal() != 0 || (signals.failed() && learned_)) {
      parts_.saver.save_before_stopping(progress_);
    }
    parts_.saver.wait();
  } catch (...) {
    // An error that was held back came first, and is the likely cause of this one.
    signals.rethrow_error();
    throw;
  }
  signals.rethrow_error();
  // A rank that has thrown never joins this collective. The other ranks wait in it until the
  // watchdog ends them with that rank's error.
  signals.count_errors();
  parts_.tracer.finish();
}

void Trainer::loop() {
  while (!parts_.signals.stopping()) {
    if (!progress_.settled) {
      validate_and_save();
    } else if (!parts_.agenda.reason_to_stop(progress_)) {
      update();
    } else {
      break;
    }
  }
}

void Trainer::update() {
  parts_.signals.guard([&] { parts_.tracer.before_update(); });
  const Stopwatch stopwatch;
  Update update{.plan = {.epoch = progress_.epoch}};
  parts_.signals.guard([&] { update = parts_.feed.next(); });
  const data::PlannedUpdate& plan = update.plan;
  const double rate = parts_.schedule.rate(progress_.updates, plan.epoch);
  const std::optional<Outcome> made = parts_.learner.learn(update, progress_.updates, rate);
  if (!made) return;
  const Outcome& outcome = *made;

  learned_ = learned_ || outcome.applied;
  if (outcome.applied) ++progress_.updates;
  progress_.position = plan.after;
  progress_.seconds = earlier_seconds_ + parts_.signals.seconds();
  progress_.epoch = plan.epoch;
  progress_.applied = outcome.applied;
  progress_.settled = false;

  parts_.signals.guard([&] {
    parts_.monitor.count(outcome, stopwatch.seconds());
    if (parts_.agenda.log_due(progress_)) parts_.monitor.report_interval(progress_, plan);
    parts_.monitor.show_progress(progress_, parts_.agenda.share_done(progress_, plan.share_done()));
  });
}

void Trainer::validate_and_save() {
  std::optional<double> score;
  if (parts_.agenda.validation_due(progress_)) {
    const std::vector<Validation> validations = parts_.validator.validate(progress_.updates);
    if (parts_.signals.stopping()) return;
    parts_.signals.guard(
        [&] { score = parts_.monitor.report_validations(progress_, validations); });
    // The score steers what all ranks do next, so none may go on without it.
    parts_.signals.count_errors();
    if (parts_.signals.failed()) return;
    if (score) note_score(*score);
  }
  if (progress_.epoch_ended() || parts_.agenda.reason_to_stop(progress_)) {
    parts_.signals.guard([&] { parts_.monitor.report_epoch(progress_); });
  }
  progress_.settled = true;
  parts_.saver.save_if_due(progress_, score);
}

void Trainer::note_score(double score) {
  ++progress_.validations_since_best;
  if (progress_.best_seen && !ranking_.better(score, *progress_.best_seen)) return;
  progress_.best_seen = score;
  progress_.validations_since_best = 0;
}

}  // namespace fairtrain::train
