#include "fairtrain/run/agreement.h"

#include <algorithm>
#include <array>

#include "fairtrain/base/version.h"
#include "fairtrain/train/state/stored_run.h"

namespace fairtrain::run {
namespace {

using distributed::Fact;

/// Paths may differ between machines; what they lead to is compared instead.
constexpr std::array kPathKeys{"task.data",
                               "task.label_dir",
                               "task.tokenizer_bpe_model",
                               "model.w2v_path",
                               "checkpoint.restore_file",
                               "checkpoint.continue_once",
                               "checkpoint.finetune_from_model"};

/// These leave the weights alone, but ranks that differed in them would wait for each other.
constexpr std::array kPacingKeys{"optimization.max_update",
                                 "optimization.max_epoch",
                                 "optimization.stop_time_hours",
                                 "optimization.stop_min_lr",
                                 "dataset.disable_validation",
                                 "dataset.validate_interval",
                                 "dataset.validate_interval_updates",
                                 "dataset.validate_after_updates",
                                 "checkpoint.save_interval",
                                 "checkpoint.save_interval_updates",
                                 "checkpoint.save_interval_minutes",
                                 "checkpoint.patience",
                                 "checkpoint.no_save",
                                 "checkpoint.no_save_optimizer_state",
                                 "distributed_training.ddp_backend",
                                 "distributed_training.bucket_cap_mb",
                                 "distributed_training.zero_sharding"};

Fact subset_fact(const train::Subset& subset) {
  return {fmt::format("the manifest {}.tsv with its labels and audio lengths", subset.name),
          fmt::format("{} utterances, digest {:016x}", subset.dataset->ids().size(),
                      subset.dataset->fingerprint())};
}

/// Some of the weights, coarsely: random numbers may differ in the last bit between kinds
/// of processor, and another model differs in nearly every weight.
std::string sketch(const Parameters& parameters) {
  constexpr int64_t kSamples = 256;
  const at::Tensor& all = parameters.master();
  const at::Tensor some = all.slice(0, 0, all.size(0), all.size(0) / kSamples + 1);
  return fmt::format("{} parameters, sampled sum {:.4g}", parameters.count(),
                     some.cpu().to(at::kDouble).abs().sum().item<double>());
}

}  // namespace

void require_same_config(const Recipe& recipe, distributed::Group& group) {
  std::vector<std::string> keys = recipe.deciding_keys;
  keys.insert(keys.end(), kPacingKeys.begin(), kPacingKeys.end());
  std::vector<Fact> facts = {{"fairtrain's version", std::string(version())}};
  for (const std::string& key : keys) {
    if (std::ranges::find(kPathKeys, key) != kPathKeys.end()) continue;
    const config::Value* value = recipe.config.find(key);
    FT_CHECK(value != nullptr, "there is no option {}", key);
    facts.push_back({key, to_json(*value)});
  }
  distributed::require_agreement(group, facts);
}

void require_same_inputs(const Task& task, const train::Subset& training,
                         const std::vector<train::Subset>& validation, const train::Start& start,
                         const Parameters& weights, distributed::Group& group) {
  if (group.size() == 1) return;
  std::vector<Fact> facts;
  for (const auto& [stream, dictionary] : task.dictionaries()) {
    RandomKey digest(0);
    for (const std::string& symbol : dictionary.symbols()) digest = digest.child(symbol);
    facts.push_back({fmt::format("the {} dictionary (dict.*.txt)", stream),
                     fmt::format("{} symbols, digest {:016x}", dictionary.size(), digest.bits())});
  }
  facts.push_back(subset_fact(training));
  for (const train::Subset& subset : validation) facts.push_back(subset_fact(subset));
  facts.push_back({"the starting checkpoint",
                   start.point
                       ? fmt::format("{} at update {}", start.point->file.filename().string(),
                                     train::stored_updates(*start.point))
                       : "none"});
  facts.push_back({"the starting weights (model.w2v_path or the checkpoint)", sketch(weights)});
  distributed::require_agreement(group, facts);
}

}  // namespace fairtrain::run
