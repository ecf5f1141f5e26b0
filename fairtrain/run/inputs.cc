#include "fairtrain/run/inputs.h"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/base/machine.h"
#include "fairtrain/checkpoint/low_rank.h"
#include "fairtrain/checkpoint/peft.h"

namespace fairtrain::run {
namespace {

void restore_factors(const checkpoint::LowRankFactors& stored, Parameters& parameters,
                     const StartingPoint& start) {
  const WeightPlan& plan = parameters.plan();
  if (stored.tensors.empty() && plan.lora_rank == 0) return;
  const auto is_stored = [&](const Parameters::Entry& entry) {
    const auto found = stored.tensors.find(entry.name);
    return found != stored.tensors.end() && found->second.sizes() == at::IntArrayRef(entry.shape);
  };
  const int64_t count = std::ranges::count_if(
      parameters.entries(), checkpoint::LowRankFactors::is_factor, &Parameters::Entry::name);
  if (count != std::ssize(stored.tensors) ||
      std::ranges::count_if(parameters.entries(), is_stored) != count ||
      stored.alpha != plan.lora_alpha ||
      checkpoint::trained_parts(start.content) != plan.only_trained.patterns) {
    throw UserError({"a run cannot resume with another LoRA", start.file.string(),
                     "give optimization.lora_*, train_only and the frozen weights as before; or "
                     "start a new run from this checkpoint, with checkpoint.finetune_from_model "
                     "and another checkpoint.save_dir"});
  }
  for (const auto& [name, values] : stored.tensors)
    parameters.assign(*parameters.find(name), values);
}

void require_known_metric(const RunOptions& options, const train::Scoring& scoring) {
  const std::vector<std::string> scores = scoring.scores();
  const std::string& metric = options.ranking.metric;
  if (options.ranking.maximize &&
      (metric.ends_with("wer") || metric.ends_with("cer") || metric.ends_with("loss"))) {
    log::notice(
        "the checkpoint with the HIGHEST {} will count as the best. For the lowest, set "
        "checkpoint.maximize_best_checkpoint_metric=false",
        metric);
  }
  if (!options.agenda.validates || std::ranges::count(scores, options.ranking.metric) > 0) return;
  throw UserError({.what = fmt::format("validation gives no score '{}'", options.ranking.metric),
                   .where = "checkpoint.best_checkpoint_metric",
                   .fix = fmt::format("use one of: {}", fmt::join(scores, ", "))});
}

}  // namespace

RunInputs RunInputs::read(const Recipe& recipe, const Runtime& runtime,
                          const train::CheckpointFolder& folder, distributed::Group& group) {
  const RunOptions& options = recipe.options;
  RunInputs inputs{.task = recipe.task(), .config = recipe.config};

  const int64_t host_bytes = free_host_bytes() / group.local_size();
  group.barrier("the count of free memory");
  group.advance("reading the model", 0);
  inputs.start = train::find_start(options.restore, folder, recipe.config, host_bytes);
  const StartingPoint* point = inputs.start.point ? &*inputs.start.point : nullptr;
  if (point != nullptr && point->continues) train::require_same_dictionary(*point, *inputs.task);
  // A family sees a plain model. A resumed run gets LoRA's factors back, and a new one has them
  // merged.
  checkpoint::LowRankFactors factors;
  if (auto& start = inputs.start.point) {
    factors = checkpoint::LowRankFactors::take_from(start->content);
    if (!start->continues) std::exchange(factors, {}).merge_into(start->content);
  }
  inputs.model = recipe.model({*inputs.task,
                               {runtime.device, runtime.dtype, &options.weights},
                               RandomKey(options.common.seed).child("weights"),
                               point});
  if (point != nullptr && point->continues)
    restore_factors(factors, inputs.model->parameters(), *point);
  inputs.model->describe(inputs.config);
  inputs.criterion = recipe.criterion(*inputs.model, *inputs.task);
  inputs.scoring = std::make_unique<train::Scoring>(*inputs.criterion, *inputs.task, *inputs.model);
  require_known_metric(options, *inputs.scoring);
  log::info("num. model params: {}", fmt::group_digits(inputs.model->parameters().count()));

  group.advance("checking the data", 0);
  const auto load = [&](const std::string& name, Task::Purpose purpose) {
    return train::load_subset(*inputs.task, name, purpose, options.dataset, *inputs.model,
                              options.common.seed);
  };
  inputs.training = load(options.dataset.train_subset, Task::Purpose::kTraining);
  for (const std::string& name : options.dataset.valid_subsets) {
    inputs.validation.push_back(load(name, Task::Purpose::kValidation));
    if (const auto steps = options.dataset.max_valid_steps) {
      auto& batches = inputs.validation.back().microbatches;
      batches.resize(std::min(std::ssize(batches), (*steps + 1) * group.planned_size()));
    }
  }
  return inputs;
}

}  // namespace fairtrain::run
