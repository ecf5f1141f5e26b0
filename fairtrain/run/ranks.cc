#include "fairtrain/run/ranks.h"

#include <algorithm>

#include "fairtrain/base/log.h"
#include "fairtrain/base/machine.h"
#include "fairtrain/base/stop_signal.h"
#include "fairtrain/distributed/launch/job.h"
#include "fairtrain/distributed/watch/diagnosis.h"
#include "fairtrain/run/inputs.h"
#include "fairtrain/run/training.h"

namespace fairtrain::run {
namespace {

/// Reads the model and the data. Returns the least that a rank holds: weights, gradients and
/// optimizer state.
int64_t measure_rank(const Recipe& recipe, distributed::Group& group) {
  const RunInputs inputs = check_inputs(recipe, group);
  const Parameters& parameters = inputs.model->parameters();
  const int64_t slots =
      recipe.options.replicas.shard_optimizer ? 0 : recipe.optimizer.slots_per_element;
  return parameters.bytes() + (1 + slots) * static_cast<int64_t>(parameters.weights().nbytes());
}

struct Rehearsal {
  int status = 0;  ///< If it is not 0, the reason has been printed.
  int64_t state_bytes = 0;
};

/// Reads the inputs in a forked process, since one that has used tensors cannot fork ranks. The
/// size of a rank matters only on a CPU, so for GPUs it opens just the task's folder and skips the
/// model.
Rehearsal rehearse(const Recipe& recipe, bool on_cpu) {
  Child reader([&](const Channel& parent) {
    log::set_console(log::Console::kSilent);
    // As a rank of its own it has a watchdog, in case a file system hangs.
    const distributed::LaunchOptions alone{
        .world_size = 1,
        .heartbeat_timeout_seconds = recipe.options.launch.heartbeat_timeout_seconds};
    return distributed::launch(alone, {.force_cpu = true}, [&](distributed::Group& group) {
      if (on_cpu) {
        parent.send(std::to_string(measure_rank(recipe, group)));
      } else {
        recipe.task();
      }
      return 0;
    });
  });
  while (!reader.exit()) {
    if (requested_stop() != 0) return {.status = exit_status_after(requested_stop())};
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  const Exit exit = reader.exit().value_or(Exit{});
  if (exit.signal != 0) {
    throw RunError(distributed::diagnose_death("the process that reads the model and data", exit));
  }
  return {exit.status, std::stoll(reader.channel().receive(Seconds(0)).value_or("0"))};
}

/// Whether the user wants this many processes, so that fewer ranks with more accumulation will not
/// do.
bool insists_on_ranks(const Recipe& recipe) {
  const auto sets_ranks = [](std::string_view typed) {
    const std::string_view key = typed.substr(0, typed.find('='));
    return key.ends_with("distributed_world_size") || key.ends_with("nprocs_per_node");
  };
  // With gossip, accumulating cannot stand in for a rank.
  return std::ranges::any_of(recipe.overrides, sets_ranks) ||
         recipe.options.replicas.exchange == distributed::ReplicaOptions::Exchange::kGossip;
}

}  // namespace

int start_ranks(const Recipe& recipe, std::optional<int> local_rank) {
  const RunOptions& options = recipe.options;
  distributed::Process process{.force_cpu = options.common.force_cpu,
                               .uses_bf16 = options.common.precision == at::kBFloat16,
                               .local_rank = local_rank};
  const distributed::Gpus gpus = process.force_cpu ? distributed::Gpus{} : distributed::find_gpus();
  distributed::Job job = distributed::prepare_job(options.launch, process, gpus);

  // A command that is one of several must join first, so that the others hear of its failure.
  if (job.plan.size > 1 && job.plan.runs_whole_job()) {
    const bool on_cpu = job.gpus.cards.empty();
    const Rehearsal rehearsal = rehearse(recipe, on_cpu);
    if (rehearsal.status != 0) return rehearsal.status;
    if (on_cpu) {
      process.limit = distributed::limit_for_cpu(
          distributed::share_of_cores(distributed::core_mask(), 1, 1), free_host_bytes(),
          rehearsal.state_bytes, insists_on_ranks(recipe));
      job = distributed::prepare_job(options.launch, process, gpus);
    }
  }
  return distributed::run_job(
      job, [&](distributed::Group& group) { return run_training(recipe, group); });
}

}  // namespace fairtrain::run
