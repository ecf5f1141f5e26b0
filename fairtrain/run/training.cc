#include "fairtrain/run/training.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/run/agreement.h"
#include "fairtrain/run/environment.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/machine.h"
#include "fairtrain/base/stop_signal.h"
#include "fairtrain/train/trainer.h"
#include "fairtrain/tuning/choice.h"

namespace fairtrain::run {
namespace {

using distributed::Group;

/// What a run learns from and what it teaches, read from the user's files.
struct Materials {
  std::unique_ptr<Task> task;
  train::Start start;
  std::unique_ptr<Model> model;
  std::unique_ptr<Criterion> criterion;
  train::Subset training;
  std::vector<train::Subset> validation;
  config::Value config;  ///< The recipe's, with what the model took from files.
};

void require_known_metric(const RunOptions& options, const Criterion& criterion) {
  const std::vector<std::string> scores = criterion.scores();
  if (!options.agenda.validates || std::ranges::count(scores, options.ranking.metric) > 0) return;
  throw UserError({.what = fmt::format("validation gives no score '{}'", options.ranking.metric),
                   .where = "checkpoint.best_checkpoint_metric",
                   .fix = fmt::format("use one of: {}", fmt::join(scores, ", "))});
}

Materials read_materials(const Recipe& recipe, const Runtime& runtime,
                         const train::CheckpointFolder& folder, RandomKey key, Group& group) {
  const RunOptions& options = recipe.options;
  Materials made{.task = recipe.task(), .config = recipe.config};

  group.advance("reading the model", 0);
  made.start = train::find_start(options.restore, folder, recipe.config);
  const StartingPoint* point = made.start.point ? &*made.start.point : nullptr;
  if (point != nullptr && point->continues) train::require_same_dictionary(*point, *made.task);
  made.model = recipe.model({*made.task, runtime, key.child("weights"), point});
  made.model->describe(made.config);
  made.criterion = recipe.criterion(*made.model, *made.task);
  require_known_metric(options, *made.criterion);
  log::info("num. model params: {}", fmt::group_digits(made.model->parameters().count()));

  group.advance("checking the data", 0);
  const auto load = [&](const std::string& name, Task::Purpose purpose) {
    return train::load_subset(*made.task, name, purpose, options.dataset, made.model->audio_input(),
                              key.child("batches"));
  };
  made.training = load(options.dataset.train_subset, Task::Purpose::kTraining);
  for (const std::string& name : options.dataset.valid_subsets) {
    made.validation.push_back(load(name, Task::Purpose::kValidation));
    if (const auto steps = options.dataset.max_valid_steps) {
      auto& batches = made.validation.back().microbatches;
      batches.resize(std::min(std::ssize(batches), (*steps + 1) * group.planned_size()));
    }
  }
  require_same_inputs(*made.task, made.training, made.validation, made.start,
                      made.model->parameters(), group);
  return made;
}

tuning::Choice choose_kernels(const RunOptions& options, const Materials& made, Group& group) {
  OpUses uses = made.model->tuned_ops();
  std::ranges::copy(made.criterion->tuned_ops(), std::back_inserter(uses));
  uses.push_back({TunedOp::kAdam});
  // This very program tries the ops, even if its file has been replaced since it started.
  return tuning::choose_kernels(options.common.kernels.policy_on(group.device()), uses,
                                made.model->parameters().runtime().dtype,
                                tuning::Site::of(group.device(), "/proc/self/exe"), group);
}

train::FixedMemory fixed_memory(const Parameters& parameters, const distributed::Replicas& replicas,
                                Kernels kernels) {
  const at::ScalarType dtype = parameters.runtime().dtype;
  const auto weights = static_cast<int64_t>(parameters.weights().nbytes());
  const auto master = static_cast<int64_t>(parameters.master().nbytes());
  const bool could_shard =
      !replicas.differ() && replicas.share().size() == parameters.extent().size();
  return {.weights = dtype == at::kFloat ? master : master + weights,
          .gradients = weights + replicas.extra_bytes(),
          .optimizer = optim::Adam::bytes(replicas.share(), dtype, kernels),
          .shardable = could_shard ? 2 * master : 0};
}

int64_t checkpoint_bytes(const Parameters& parameters, const distributed::Replicas& replicas,
                         const RunOptions& options, const Group& group) {
  const int64_t copies = !options.save.optimizer_state ? 1
                         : replicas.differ()           ? 3 + 3 * group.size()
                                                       : 3;
  return copies * static_cast<int64_t>(parameters.master().nbytes());
}

void announce_updates(const Materials& made, const data::Grouping& grouping, const Group& group) {
  double samples = 0;
  for (const data::Microbatch& ids : made.training.microbatches) {
    for (const int64_t length : made.training.lengths(ids)) samples += static_cast<double>(length);
  }
  const int64_t batches = std::ssize(made.training.microbatches);
  const int64_t per_update = std::min(grouping.microbatches_per_update(1), batches);
  log::info("an update takes {} batches on {} ranks, about {:.1f} s of audio per update",
            per_update, group.size(),
            samples / batches * per_update / made.model->audio_input().sample_rate);
}

/// The most that one rank has in an update of the first epoch.
int64_t microbatches_per_rank(const Materials& made, const data::Grouping& grouping,
                              const Group& group) {
  const int64_t per_update =
      std::min(grouping.microbatches_per_update(1), std::ssize(made.training.microbatches));
  return (per_update + group.size() - 1) / group.size();
}

void announce_start(const Materials& made, const train::Progress& progress,
                    const RunEnvironment& environment) {
  const std::optional<StartingPoint>& point = made.start.point;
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
  train::list_changed_options(*point, made.config);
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

}  // namespace

void check_inputs(const Recipe& recipe, Group& group) {
  const RunOptions& options = recipe.options;
  configure_libtorch();
  const train::CheckpointFolder folder(recipe.save_folder(), options.save, options.ranking);
  read_materials(recipe, Runtime(), folder, RandomKey(options.common.seed), group);
}

int run_training(const Recipe& recipe, Group& group) {
  const RunOptions& options = recipe.options;
  configure_libtorch();
  require_same_config(recipe, group);
  RunEnvironment environment(recipe, group);
  const train::CheckpointFolder& folder = environment.checkpoints();
  const RandomKey key(options.common.seed);
  Materials made = read_materials(recipe, environment.runtime(), folder, key, group);
  Model& model = *made.model;
  const Dataset& dataset = *made.training.dataset;

  const auto [kernels, stop_signal] = choose_kernels(options, made, group);
  if (stop_signal != 0) {
    log::notice("stopped by signal {} while checking the kernels, before any update", stop_signal);
    return exit_status_after(stop_signal);
  }
  const auto replicas = distributed::make_replicas(options.replicas, group, model.parameters());
  const int64_t saved_bytes = checkpoint_bytes(model.parameters(), *replicas, options, group);
  if (group.leads()) folder.require_room(saved_bytes);
  train::MemoryBudget budget(
      environment.memory(),
      {.limit = environment.memory_limit(saved_bytes),
       .fixed = fixed_memory(model.parameters(), *replicas, kernels),
       .ranks = group.size(),
       .kernels = kernels,
       .merges = options.optimization.merge_batches.value_or(!group.device().is_cpu())},
      model, *made.criterion, made.training);
  const data::Grouping grouping{.world_size = group.planned_size(),
                                .update_freq = options.optimization.update_freq,
                                .skip_remainder = options.optimization.skip_remainder_batch,
                                .ordered_epochs = options.dataset.curriculum};
  announce_updates(made, grouping, group);
  budget.announce_merging(microbatches_per_rank(made, grouping, group));

  optim::Adam optimizer(options.adam, model.parameters(), replicas->share(), kernels);
  optim::LossScaler scaler;
  if (environment.runtime().dtype == at::kHalf) {
    scaler = {options.loss_scale, grouping.microbatches_per_update(1)};
  }
  report::Reporter reporter(options.report);
  train::Monitor monitor({*made.criterion, *recipe.schedule, scaler, reporter, model.parameters()},
                         options.ranking, options.optimization.clip_norm > 0);
  train::OptimizerState optimizer_state(model.parameters(), optimizer, *replicas, group);
  const train::DataState data_state(made.training);
  train::RunState state(
      {made.config, *made.task, optimizer_state, data_state, scaler, monitor, reporter});

  const auto [progress, metrics_lines] = state.restore(made.start, key.child("rebatching"));
  data::UpdatePlanner planner(made.training.microbatches, grouping, key.child("epochs"),
                              progress.position);
  announce_start(made, progress, environment);
  made.start.point.reset();
  group.gather_text("reading the checkpoint", "");
  std::vector<std::filesystem::path> abandoned;
  if (group.leads()) {
    train::set_aside_damaged(made.start);
    if (made.start.departs) abandoned = folder.ahead_of(progress.epoch, progress.updates);
    reporter.open_metrics(folder.path(), metrics_lines);
    reporter.open_events(environment.run_folder(), progress.updates);
  }
  environment.record(made.config);

  train::Signals signals(group.leads());
  train::Loader loader(options.dataset.threads, options.dataset.prefetch, group.device());
  train::Feed feed(dataset, std::move(planner), loader, group, key.child("reading"));
  train::Learner learner({model, *made.criterion, dataset, group, *replicas, optimizer, scaler,
                          budget, signals, kernels},
                         options.optimization.clip_norm, key.child("updates"));
  train::Validator validator(
      {made.validation, *made.criterion, group, *replicas, loader, budget, signals, kernels},
      key.child("validation"));
  const train::Agenda agenda(options.agenda, *recipe.schedule);
  train::Saver saver(state, folder, agenda, options.ranking, group, progress.seconds,
                     std::move(abandoned));
  train::Tracer tracer(environment.trace_file(), group.device());
  train::Trainer trainer(
      {feed, learner, *recipe.schedule, validator, monitor, saver, tracer, agenda, signals},
      options.ranking, progress);
  trainer.run();

  log::info("peak memory of tensors on this rank: {}", describe_bytes(budget.peak_bytes()));
  return announce_end(agenda, trainer.progress(), signals.stop_signal(), options.save.enabled);
}

}  // namespace fairtrain::run
