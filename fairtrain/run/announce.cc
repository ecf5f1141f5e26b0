#include "fairtrain/run/announce.h"

#include <algorithm>
#include <map>

#include <c10/util/accumulate.h>
#include <fmt/ranges.h>

#include "fairtrain/base/counted.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/stop_signal.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/run/forecast.h"

namespace fairtrain::run {
namespace {

void announce_length(const train::AgendaOptions& limits, const Forecast& forecast) {
  std::string length = "no limit on updates or epochs";
  if (forecast.updates) {
    length = fmt::format("{}, which is {:.1f} epochs", counted(*forecast.updates, "update"),
                         forecast.epochs);
  }
  if (limits.max_seconds > 0)
    length += fmt::format(", in {:g} hours at most", limits.max_seconds / 3600);
  log::info("plan: {}; an epoch has {}", length, counted(forecast.updates_per_epoch, "update"));

  constexpr double kManyEpochs = 1000;
  if (forecast.epochs < kManyEpochs) return;
  log::notice(
      "this run goes over its data {:.0f} times, so the recipe may be meant for more data. For 100 "
      "epochs, set optimization.max_update={}",
      forecast.epochs, 100 * forecast.updates_per_epoch);
}

/// The weights that start to train at the same update.
struct FrozenPart {
  int64_t weights = 0;
  std::string module;  ///< The longest prefix of their names that ends in a dot.
};

std::map<int64_t, FrozenPart> frozen_parts(const Parameters& parameters) {
  std::map<int64_t, FrozenPart> parts;
  for (const Parameters::Entry& entry : parameters.entries()) {
    if (entry.kind == Parameters::Kind::kBuffer || !entry.tied_to.empty()) continue;
    const int64_t until =
        entry.optimized() ? parameters.leaves()[entry.index].first_update : Parameters::kNever;
    if (until == 0) continue;
    FrozenPart& part = parts.try_emplace(until, FrozenPart{.module = entry.name}).first->second;
    part.weights += c10::multiply_integers(entry.shape);
    part.module.erase(std::ranges::mismatch(part.module, entry.name).in1, part.module.end());
    part.module.resize(part.module.rfind('.') + 1);
  }
  return parts;
}

void announce_frozen(const RunInputs& inputs, const Forecast& forecast) {
  for (const auto& [until, part] : frozen_parts(inputs.model->parameters())) {
    const std::string weights =
        fmt::format("{} weights{}", fmt::group_digits(part.weights),
                    part.module.empty() ? "" : " among " + part.module + "*");
    if (until == Parameters::kNever) {
      log::info("plan: {} are frozen throughout", weights);
      continue;
    }
    log::info("plan: {} are frozen for the first {} updates", weights, until);
    if (!forecast.updates || *forecast.updates > until) continue;
    constexpr std::string_view kOption = "model.freeze_finetune_updates";
    log::notice("the encoder never unfreezes: it is frozen for {} updates, and the run has {}{}",
                until, *forecast.updates,
                inputs.config.find(kOption) == nullptr
                    ? ""
                    : fmt::format(". To train it, set {}={}", kOption, *forecast.updates / 2));
  }
}

/// A line for each module that trains, with numbered ones together.
void announce_trained(const Parameters& parameters) {
  std::map<std::string, int64_t> modules;
  int64_t total = 0;
  for (const Parameters::Entry& entry : parameters.entries()) {
    if (!entry.optimized()) continue;
    std::vector<std::string_view> parts = split_at(entry.name, '.');
    if (parts.back() == "weight" || parts.back() == "bias") parts.pop_back();
    std::ranges::replace_if(
        parts, [](std::string_view part) { return parse_finite(part).has_value(); }, "*");
    modules[fmt::format("{}", fmt::join(parts, "."))] += entry.extent.size();
    total += entry.extent.size();
  }
  log::info("plan: {} of {} weights train", fmt::group_digits(total),
            fmt::group_digits(parameters.count()));
  for (const auto& [name, weights] : modules)
    log::info("  {}: {}", name, fmt::group_digits(weights));
}

void announce_first_events(const RunOptions& options, const Forecast& forecast) {
  const train::AgendaOptions& agenda = options.agenda;
  const bool sees_end = forecast.updates && *forecast.updates <= Forecast::kHorizon;
  const auto first = [&](std::string_view event, std::optional<int64_t> update, bool enabled) {
    if (update) return fmt::format("first {} at update {}", event, *update);
    if (!enabled || sees_end) return fmt::format("no {}", event);
    return fmt::format("no {} in the first {} updates", event, Forecast::kHorizon);
  };
  log::info("plan: {}; {}{}", first("validation", forecast.first_validation, agenda.validates),
            first("save", forecast.first_save, options.save.enabled),
            options.save.enabled && options.save.last_file && agenda.save_seconds > 0
                ? fmt::format(", or after {:g} minutes if that is sooner", agenda.save_seconds / 60)
                : "");

  if (!agenda.validates || forecast.first_validation) return;
  if (forecast.updates && *forecast.updates < agenda.validate_after) {
    log::notice(
        "validation never happens, so no checkpoint will be the best: it waits for update {}, and "
        "the run has {}. To validate, set dataset.validate_after_updates=0",
        agenda.validate_after, *forecast.updates);
  } else if (!options.report.run_has_end && agenda.validate_epochs == 0 &&
             agenda.validate_updates == 0 && agenda.save_updates == 0) {
    log::notice(
        "validation never happens, so no checkpoint will be the best: it has no interval, and the "
        "run has no end. To validate, set dataset.validate_interval=1");
  }
}

}  // namespace

void announce_plan(const Recipe& recipe, const RunInputs& inputs, const data::Grouping& grouping,
                   const distributed::Group& group) {
  const train::Subset& training = inputs.training;
  const int64_t batches = std::ssize(training.microbatches);
  const int64_t per_update = std::min(grouping.microbatches_per_update(1), batches);
  log::info("an update takes {} on {}, about {:.1f} {} per update",
            counted(per_update, "batch", "batches"), counted(group.size(), "rank"),
            training.work() / batches * per_update, training.dataset->unit().label);
  const Forecast forecast = Forecast::of(recipe, grouping, batches);
  announce_length(recipe.options.agenda, forecast);
  announce_frozen(inputs, forecast);
  if (recipe.options.weights.chooses_weights()) announce_trained(inputs.model->parameters());
  announce_first_events(recipe.options, forecast);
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
