#include "fairtrain/train/subset.h"

#include <algorithm>

#include "fairtrain/base/log.h"
#include "fairtrain/report/progress_bar.h"

namespace fairtrain::train {

std::vector<int64_t> Subset::lengths(const data::Microbatch& ids) const {
  std::vector<int64_t> samples;
  for (const int64_t id : ids) samples.push_back(dataset->sizes()[id]);
  return samples;
}

Subset load_subset(const Task& task, const std::string& name, Task::Purpose purpose,
                   const DatasetOptions& options, const AudioInput& input, RandomKey key) {
  const bool training = purpose == Task::Purpose::kTraining;
  Subset subset{.name = name,
                .dataset = task.load(name, purpose, input),
                .limits = training ? options.train_limits : options.valid_limits};
  const std::span<const int64_t> sizes = subset.dataset->sizes();

  std::vector<int64_t> ids, too_long;
  double samples = 0;
  for (const int64_t id : subset.dataset->ids()) {
    const bool fits = sizes[id] <= subset.limits.max_samples.value_or(sizes[id]);
    (fits ? ids : too_long).push_back(id);
    if (fits) samples += static_cast<double>(sizes[id]);
  }
  if (!too_long.empty()) {
    const int64_t longest = std::ranges::max(too_long, {}, [&](int64_t id) { return sizes[id]; });
    const char* option = training ? "dataset.max_tokens" : "dataset.max_tokens_valid";
    const std::string what = fmt::format(
        "{} of the {} utterances of '{}' have more samples than {} allows, {}", too_long.size(),
        subset.dataset->ids().size(), name, option, *subset.limits.max_samples);
    if (ids.empty() || !(training || options.skip_long_valid)) {
      throw UserError(
          {.what = what,
           .where = subset.dataset->describe(longest),
           .fix = fmt::format(
               "raise {} to {}{}", option, sizes[longest],
               ids.empty() ? "" : ", or set dataset.skip_invalid_size_inputs_valid_test=true")});
    }
    log::notice("{}, and are skipped; the longest has {}", what, sizes[longest]);
  }

  subset.microbatches = data::plan_microbatches(ids, sizes, subset.limits, key);
  log::info("subset '{}': {} utterances, {} of audio, {} batches", name, ids.size(),
            report::clock_time(samples / input.sample_rate), subset.microbatches.size());
  return subset;
}

}  // namespace fairtrain::train
