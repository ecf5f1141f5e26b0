#include "fairtrain/train/agenda.h"

#include <algorithm>

#include <fmt/format.h>

namespace fairtrain::train {
namespace {

bool at_update(const Progress& progress, int64_t interval) {
  return progress.applied && interval > 0 && progress.updates % interval == 0;
}

bool at_epoch(const Progress& progress, int64_t interval) {
  return progress.epoch_ended() && interval > 0 && progress.epoch % interval == 0;
}

}  // namespace

std::optional<std::string> Agenda::reason_to_stop(const Progress& progress) const {
  if (options_.max_update > 0 && progress.updates >= options_.max_update) {
    return fmt::format("num_updates: {} >= max_update: {}", progress.updates, options_.max_update);
  }
  if (options_.max_epoch > 0 && progress.position.epoch > options_.max_epoch) {
    return fmt::format("epoch: {} >= max_epoch: {}", progress.position.epoch - 1,
                       options_.max_epoch);
  }
  if (options_.max_seconds > 0 && progress.seconds > options_.max_seconds) {
    return fmt::format("cumulative_training_time: {:.4g} > stop_time_hours: {:.4g} hour(s)",
                       progress.seconds / 3600, options_.max_seconds / 3600);
  }
  if (options_.patience > 0 && progress.validations_since_best >= options_.patience) {
    return fmt::format("patience: no better score in the last {} validations", options_.patience);
  }
  const double rate = schedule_.rate(progress.updates, progress.position.epoch);
  if (progress.epoch_ended() && rate <= options_.min_lr) {
    return fmt::format("lr: {} <= stop_min_lr: {}", rate, options_.min_lr);
  }
  return std::nullopt;
}

bool Agenda::log_due(const Progress& progress) const {
  return at_update(progress, options_.log_updates);
}

bool Agenda::validation_due(const Progress& progress) const {
  if (!options_.validates || progress.updates < options_.validate_after) return false;
  return reason_to_stop(progress) || update_save_due(progress) ||
         at_epoch(progress, options_.validate_epochs) ||
         at_update(progress, options_.validate_updates);
}

bool Agenda::epoch_save_due(const Progress& progress) const {
  return at_epoch(progress, options_.save_epochs);
}

bool Agenda::update_save_due(const Progress& progress) const {
  return !progress.epoch_ended() && at_update(progress, options_.save_updates) &&
         progress.updates >= options_.validate_after;
}

bool Agenda::save_due(const Progress& progress) const {
  return reason_to_stop(progress) || epoch_save_due(progress) ||
         (at_update(progress, options_.save_updates) &&
          progress.updates >= options_.validate_after);
}

bool Agenda::clock_save_due(const Progress& progress, double last_save_seconds) const {
  return options_.save_seconds > 0 && progress.seconds - last_save_seconds >= options_.save_seconds;
}

double Agenda::share_done(const Progress& progress, double share_of_epoch) const {
  double done = -1;
  const auto consider = [&](double reached, double limit) {
    if (limit > 0) done = std::max(done, reached / limit);
  };
  consider(progress.updates, options_.max_update);
  consider(progress.epoch - 1 + share_of_epoch, options_.max_epoch);
  consider(progress.seconds, options_.max_seconds);
  return done < 0 ? share_of_epoch : std::min(done, 1.0);
}

}  // namespace fairtrain::train
