#include "fairtrain/run/announce.h"

#include <algorithm>

#include "fairtrain/base/log.h"
#include "fairtrain/base/stop_signal.h"

namespace fairtrain::run {

void announce_plan(const Recipe& /*recipe*/, const RunInputs& inputs,
                   const data::Grouping& grouping, const distributed::Group& group) {
  const train::Subset& training = inputs.training;
  const int64_t batches = std::ssize(training.microbatches);
  const int64_t per_update = std::min(grouping.microbatches_per_update(1), batches);
  log::info("an update takes {} batches on {} ranks, about {:.1f} {} per update", per_update,
            group.size(), training.work() / batches * per_update, training.dataset->unit().label);
}

void announce_start(const RunInputs& inputs, const train::Progress& progress,
                    const RunEnvironment& environment) {
  const std::optional<StartingPoint>& point = inputs.start.point;
  if (!point) {
    log::info("no checkpoint to resume from, so this is a new run");
    if (const auto neighbour = environment.latest_neighbour()) {
      log::notice(
          "{0} has a run of this config with other options. To go on with that one instead, "
          "add hydra.run.dir={0}",
          neighbour->string());
    }
    return;
  }
  if (!point->continues) return log::info("starting from the weights in {}", point->file.string());
  log::info("Loaded checkpoint {} (epoch {} @ {} updates)", point->file.string(),
            progress.position.epoch, progress.updates);
  train::list_changed_options(*point, inputs.config);
}

int announce_end(const train::Agenda& agenda, const train::Progress& progress, int signal,
                 bool saves) {
  if (signal == 0) {
    log::info("Stopping training due to {}", *agenda.reason_to_stop(progress));
    log::info("done training in {:.1f} seconds", progress.seconds);
    return 0;
  }
  log::notice("stopped by signal {} at update {}; {}", signal, progress.updates,
              saves ? "to resume, run the same command again"
                    : "nothing was saved, since checkpoint.no_save is on");
  return exit_status_after(signal);
}

}  // namespace fairtrain::run
