#include "fairtrain/run/forecast.h"

#include <algorithm>
#include <cmath>

#include "fairtrain/train/agenda.h"

namespace fairtrain::run {
namespace {

struct EpochLengths {
  const data::Grouping& grouping;
  int64_t batches;

  int64_t updates_in(int64_t epoch) const {
    const int64_t size = grouping.microbatches_per_update(epoch);
    return std::max<int64_t>(1, (batches + (grouping.skip_remainder ? 0 : size - 1)) / size);
  }
};

void forecast_length(const train::AgendaOptions& limits, const EpochLengths& lengths,
                     Forecast& forecast) {
  if (limits.max_update == 0 && limits.max_epoch == 0) return;
  constexpr double kNoLimit = 1e18;
  const double most_updates = limits.max_update > 0 ? limits.max_update : kNoLimit;
  const double most_epochs = limits.max_epoch > 0 ? limits.max_epoch : kNoLimit;
  double updates = 0;
  // The last entry of update_freq holds for all the remaining epochs.
  const int64_t last = std::ssize(lengths.grouping.update_freq);
  for (int64_t epoch = 1; epoch <= last; ++epoch) {
    const double length = lengths.updates_in(epoch);
    const double epochs = std::min({epoch < last ? 1 : kNoLimit, most_epochs - forecast.epochs,
                                    (most_updates - updates) / length});
    forecast.epochs += epochs;
    updates += epochs * length;
  }
  forecast.updates = std::llround(std::min(updates, kNoLimit));
}

/// Steps through the updates and asks the trainer's own agenda, so that the two cannot disagree.
void forecast_first_events(const Recipe& recipe, const EpochLengths& lengths, Forecast& forecast) {
  const train::Agenda agenda(recipe.options.agenda, *recipe.schedule);
  bool seeks_validation = recipe.options.agenda.validates;
  bool seeks_save = recipe.options.save.enabled;
  train::Progress progress;
  progress.applied = true;
  int64_t in_epoch = 0;
  while ((seeks_validation || seeks_save) && progress.updates < Forecast::kHorizon) {
    ++progress.updates;
    progress.epoch = progress.position.epoch;
    if (++in_epoch == lengths.updates_in(progress.epoch)) {
      ++progress.position.epoch;
      in_epoch = 0;
    }
    if (seeks_validation && agenda.validation_due(progress)) {
      forecast.first_validation = progress.updates;
      seeks_validation = false;
    }
    if (seeks_save && agenda.save_due(progress)) {
      forecast.first_save = progress.updates;
      seeks_save = false;
    }
    if (agenda.reason_to_stop(progress)) break;
  }
}

}  // namespace

Forecast Forecast::of(const Recipe& recipe, const data::Grouping& grouping, int64_t batches) {
  const EpochLengths lengths{grouping, batches};
  Forecast forecast{.updates_per_epoch = lengths.updates_in(1)};
  forecast_length(recipe.options.agenda, lengths, forecast);
  forecast_first_events(recipe, lengths, forecast);
  return forecast;
}

}  // namespace fairtrain::run
