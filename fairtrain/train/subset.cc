#include "fairtrain/train/subset.h"

#include <algorithm>
#include <cmath>

#include "fairtrain/base/counted.h"
#include "fairtrain/base/log.h"

namespace fairtrain::train {

double Subset::work() const {
  int64_t elements = 0;
  for (const data::Microbatch& microbatch : microbatches) {
    for (const int64_t id : microbatch) elements += dataset->sizes()[id];
  }
  return static_cast<double>(elements) * dataset->unit().per_element;
}

namespace {

/// Lowers `limits` to dataset.max_duration. Returns whether that is now the limit.
bool limit_duration(double seconds, const WorkUnit& unit, data::BatchLimits& limits) {
  if (!unit.key.ends_with("_seconds")) {
    throw UserError(
        {.what = fmt::format("dataset.max_duration counts seconds, and this task has {}",
                             unit.elements),
         .fix = "set dataset.max_tokens instead"});
  }
  const int64_t most = std::llround(seconds / unit.per_element);
  if (most > limits.max_samples.value_or(most)) return false;
  limits.max_samples = most;
  return true;
}

}  // namespace

Subset load_subset(const Task& task, const std::string& name, Task::Purpose purpose,
                   const DatasetOptions& options, const Model& model, int64_t seed) {
  const bool training = purpose == Task::Purpose::kTraining;
  Subset subset{.name = name,
                .dataset = task.load(name, purpose, model),
                .limits = training ? options.train_limits : options.valid_limits,
                .seed = seed,
                .ordered_epochs = options.curriculum};
  const std::span<const int64_t> sizes = subset.dataset->sizes();
  const WorkUnit unit = subset.dataset->unit();

  // A limit that is given for validation alone replaces the duration.
  const bool own_limit = subset.limits.max_samples != options.train_limits.max_samples;
  const bool by_duration = options.max_seconds && !own_limit &&
                           limit_duration(*options.max_seconds, unit, subset.limits);
  std::vector<int64_t>& ids = subset.ids;
  std::vector<int64_t> too_long;
  for (const int64_t id : subset.dataset->ids()) {
    const bool fits = sizes[id] <= subset.limits.max_samples.value_or(sizes[id]);
    (fits ? ids : too_long).push_back(id);
  }
  if (!too_long.empty()) {
    const int64_t longest = std::ranges::max(too_long, {}, [&](int64_t id) { return sizes[id]; });
    const char* option = training ? "dataset.max_tokens" : "dataset.max_tokens_valid";
    if (by_duration) option = "dataset.max_duration";
    const auto as_option = [&](int64_t size) {
      return by_duration ? fmt::format("{:g}", size * unit.per_element) : fmt::to_string(size);
    };
    const std::string what = fmt::format("{} of the {} {} of '{}' have more {} than {} allows, {}",
                                         too_long.size(), subset.dataset->ids().size(), unit.rows,
                                         name, by_duration ? "seconds" : unit.elements, option,
                                         as_option(*subset.limits.max_samples));
    if (ids.empty() || !(training || options.skip_long_valid)) {
      throw UserError(
          {.what = what,
           .where = subset.dataset->describe(longest),
           .fix = fmt::format(
               "raise {} to {}{}", option, as_option(sizes[longest]),
               ids.empty() ? "" : ", or set dataset.skip_invalid_size_inputs_valid_test=true")});
    }
    log::notice("{}, and are skipped; the longest has {}", what, as_option(sizes[longest]));
  }

  EpochRequest in_order = subset.request(1);
  in_order.shuffled = false;
  subset.microbatches = subset.dataset->plan_epoch(in_order);
  log::info("subset '{}': {}, {}, {}", name, counted(std::ssize(ids), unit.row(), unit.rows),
            unit.describe_total(subset.work()),
            counted(std::ssize(subset.microbatches), "batch", "batches"));
  return subset;
}

}  // namespace fairtrain::train
