#include "fairtrain/run/training.h"

#include <algorithm>

#include "fairtrain/base/log.h"
#include "fairtrain/base/machine.h"
#include "fairtrain/base/stop_signal.h"
#include "fairtrain/run/agreement.h"
#include "fairtrain/run/announce.h"
#include "fairtrain/run/environment.h"
#include "fairtrain/train/trainer.h"
#include "fairtrain/tuning/choice.h"

namespace fairtrain::run {
namespace {

using distributed::Group;

tuning::Choice choose_kernels(const Recipe& recipe, const RunInputs& inputs, Group& group) {
  OpUses uses = inputs.model->tuned_ops();
  std::ranges::copy(inputs.criterion->tuned_ops(), std::back_inserter(uses));
  std::ranges::copy(recipe.optimizer.tuned_ops, std::back_inserter(uses));
  // This very program tries the ops, even if its file has been replaced since it started.
  return tuning::choose_kernels(recipe.options.common.kernels.policy_on(group.device()), uses,
                                inputs.model->parameters().runtime().dtype,
                                tuning::Site::of(group.device(), "/proc/self/exe"), group);
}

train::FixedMemory fixed_memory(const OptimizerBuilder& optimizer, const OptimizerContext& context,
                                const distributed::Replicas& replicas) {
  const Parameters& parameters = context.parameters;
  const int64_t state = optimizer.slots_per_element * context.share.size() * int64_t{sizeof(float)};
  const bool could_shard =
      !replicas.ranks_differ() && context.share.size() == parameters.extent().size();
  return {.weights = parameters.bytes(),
          .gradients = static_cast<int64_t>(parameters.weights().nbytes()) + replicas.extra_bytes(),
          .optimizer = state + optimizer.working_bytes(context),
          .shardable = could_shard ? state : 0};
}

int64_t checkpoint_bytes(const Recipe& recipe, const Parameters& parameters,
                         const distributed::Replicas& replicas, const Group& group) {
  const int64_t with_state = 1 + recipe.optimizer.slots_per_element;
  // Where ranks differ, each one's own weights and state are stored beside their mean.
  const int64_t models = replicas.ranks_differ() ? 1 + group.size() : 1;
  const int64_t copies = recipe.options.save.optimizer_state ? with_state * models : 1;
  return (copies * parameters.master().numel() + parameters.frozen().numel()) *
         int64_t{sizeof(float)};
}

/// Checks that the host can hold the copy that a save makes. Only a GPU run needs this, since a
/// CPU's memory budget includes that copy.
void require_host_memory_to_save(int64_t saved_bytes, int64_t free_bytes) {
  if (saved_bytes <= free_bytes) return;
  throw UserError({.what = fmt::format("saving takes {} of host memory, and {} are free",
                                       describe_bytes(saved_bytes), describe_bytes(free_bytes)),
                   .fix = "give the job more host memory; checkpoint.no_save_optimizer_state=true "
                          "makes a save smaller"});
}

/// Says what a changed manifest means for the run. Throws if nothing would be trained on it.
void explain_changed_rows(const train::RunState::Restored& restored, const train::Agenda& agenda,
                          const std::filesystem::path& file) {
  const train::Progress& progress = restored.progress;
  const std::optional<std::string> finished = agenda.reason_to_stop(progress);
  if (!finished) {
    log::notice("the training manifest has changed since the checkpoint, so epoch {} {}",
                progress.position.epoch,
                restored.epoch_restarts ? "begins again" : "has the new rows");
    return;
  }
  const Problem problem{
      .what = fmt::format("the training manifest has changed since the checkpoint, but that run "
                          "has finished ({}), so nothing is trained on the new rows",
                          *finished),
      .where = file.string(),
      .fix =
          "to start afresh, add checkpoint.save_dir=NEW_FOLDER, and leave out any "
          "checkpoint.restore_file or continue_once; to train on, raise that limit"};
  if (progress.settled) throw UserError(problem);
  // The last update still awaits its validation and its save.
  log::notice("{}; {}", problem.what, problem.fix);
}

/// The most microbatches that one rank has in an update of the first epoch.
int64_t microbatches_per_rank(const RunInputs& inputs, const data::Grouping& grouping,
                              const Group& group) {
  const int64_t per_update =
      std::min(grouping.microbatches_per_update(1), std::ssize(inputs.training.microbatches));
  return (per_update + group.size() - 1) / group.size();
}

}  // namespace

RunInputs check_inputs(const Recipe& recipe, Group& group) {
  const RunOptions& options = recipe.options;
  configure_libtorch();
  const train::CheckpointFolder folder(recipe.save_folder(), options.save, options.ranking);
  return RunInputs::read(recipe, Runtime(), folder, group);
}

int run_training(const Recipe& recipe, Group& group) {
  const RunOptions& options = recipe.options;
  configure_libtorch();
  require_same_config(recipe, group);
  RunEnvironment environment(recipe, group);
  const train::CheckpointFolder& folder = environment.checkpoints();
  const RandomKey key(options.common.seed);
  const int64_t host_bytes = free_host_bytes();
  RunInputs inputs = RunInputs::read(recipe, environment.runtime(), folder, group);
  require_same_inputs(inputs, group);
  Model& model = *inputs.model;
  const Dataset& dataset = *inputs.training.dataset;
  if (!group.leads()) model.parameters().drop_unrounded_copy();

  const auto [kernels, stop_signal] = choose_kernels(recipe, inputs, group);
  if (stop_signal != 0) {
    log::notice("stopped by signal {} while checking the kernels, before any update", stop_signal);
    return exit_status_after(stop_signal);
  }
  const auto replicas = distributed::make_replicas(options.replicas, group, model.parameters());
  const OptimizerContext optimizing{
      model.parameters(), replicas->share(), kernels,
      [&](const at::Tensor& sums) { replicas->sum_over_shares(sums); }};
  const int64_t saved_bytes = checkpoint_bytes(recipe, model.parameters(), *replicas, group);
  if (group.leads()) folder.require_room(saved_bytes);
  if (group.leads() && options.save.enabled && !group.device().is_cpu()) {
    require_host_memory_to_save(saved_bytes, host_bytes);
  }
  train::MemoryBudget budget(
      environment.memory(),
      {.limit = environment.memory_limit(saved_bytes),
       .fixed = fixed_memory(recipe.optimizer, optimizing, *replicas),
       .ranks = group.size(),
       .kernels = kernels,
       .merges = model.gains_from_merging() &&
                 options.optimization.merge_batches.value_or(!group.device().is_cpu())},
      model, *inputs.criterion, inputs.training);
  const data::Grouping grouping{.world_size = group.planned_size(),
                                .update_freq = options.optimization.update_freq,
                                .skip_remainder = options.optimization.skip_remainder_batch};
  announce_plan(recipe, inputs, grouping, group);
  budget.announce_merging(microbatches_per_rank(inputs, grouping, group));

  const std::unique_ptr<Optimizer> optimizer = recipe.optimizer.build(optimizing);
  optim::LossScaler scaler;
  if (environment.runtime().dtype == at::kHalf) {
    scaler = {options.loss_scale, grouping.microbatches_per_update(1)};
  }
  report::Reporter reporter(options.report);
  train::Monitor monitor(
      {*inputs.scoring, *recipe.schedule, scaler, reporter, model.parameters(), dataset.unit()},
      options.ranking, options.optimization.clip_norm > 0);
  train::OptimizerState optimizer_state(model.parameters(), *optimizer, *replicas, group);
  const train::DataState data_state(inputs.training);
  train::RunState state({inputs.config,
                         *inputs.task,
                         model,
                         optimizer_state,
                         data_state,
                         inputs.validation,
                         reporter,
                         {{"loss_scaler", scaler}, {"meters", monitor, /*is_meter=*/true}}});

  const train::RunState::Restored restored = state.restore(inputs.start, key.child("rebatching"));
  const train::Progress& progress = restored.progress;
  data::UpdatePlanner planner([&](int64_t epoch) { return inputs.training.plan(epoch); }, grouping,
                              progress.position);
  announce_start(inputs, progress, environment);
  const train::Agenda agenda(options.agenda, *recipe.schedule);
  if (restored.rows_changed && inputs.start.point) {
    explain_changed_rows(restored, agenda, inputs.start.point->file);
  }
  inputs.start.point.reset();
  group.barrier("reading the checkpoint");
  std::vector<std::filesystem::path> abandoned;
  if (group.leads()) {
    train::set_aside_damaged(inputs.start);
    if (inputs.start.replaces_run) abandoned = folder.ahead_of(progress.epoch, progress.updates);
    if (restored.ranks_anew) {
      for (const std::filesystem::path& file : folder.ranked()) {
        if (std::ranges::count(abandoned, file) == 0) abandoned.push_back(file);
      }
    }
    reporter.open_metrics(folder.path(), restored.metrics_lines);
    reporter.open_events(environment.run_folder(), progress.updates);
  }
  environment.record(inputs.config);

  train::Signals signals(group);
  train::Loader loader(options.dataset.threads, options.dataset.prefetch, group.device());
  train::Feed feed(inputs.training, std::move(planner), loader, group);
  train::Learner learner({model, *inputs.criterion, dataset, group, *replicas, *optimizer, scaler,
                          budget, signals, kernels},
                         options.optimization.clip_norm, key.child("updates"));
  train::Validator validator(
      {inputs.validation, *inputs.scoring, group, *replicas, loader, budget, signals, kernels},
      key.child("validation"));
  validator.require_fit(progress.updates);
  train::Saver saver(state, folder, agenda, options.ranking, group, signals, progress.seconds,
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
