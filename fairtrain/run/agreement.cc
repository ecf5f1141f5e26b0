#include "fairtrain/run/agreement.h"

#include <fmt/ranges.h>

#include "fairtrain/base/version.h"
#include "fairtrain/train/state/stored_run.h"

namespace fairtrain::run {
namespace {

using distributed::Fact;

Fact subset_fact(const train::Subset& subset) {
  const Dataset& dataset = *subset.dataset;
  return {dataset.describe_files(subset.name),
          fmt::format("{} {}, digest {:016x}", dataset.ids().size(), dataset.unit().rows,
                      dataset.fingerprint())};
}

/// Describes the weights coarsely. Random numbers may differ in the last bit between kinds of
/// processor, while another model differs in nearly every weight.
std::string sketch(const Parameters& parameters) {
  constexpr int64_t kSamples = 256;
  double sum = 0;
  for (const at::Tensor& all : {parameters.master(), parameters.frozen()}) {
    const at::Tensor some = all.slice(0, 0, all.size(0), all.size(0) / kSamples + 1);
    sum += some.cpu().to(at::kDouble).abs().sum().item<double>();
  }
  return fmt::format("{} parameters, sampled sum {:.4g}", parameters.count(), sum);
}

}  // namespace

void require_same_config(const Recipe& recipe, distributed::Group& group) {
  std::vector<Fact> facts = {
      {"fairtrain's version", std::string(version())},
      {"the plug-ins (common.user_dir)",
       recipe.plugins.empty() ? "none" : fmt::format("{}", fmt::join(recipe.plugins, ", "))}};
  for (const std::string& key : recipe.shared_keys) {
    const config::Value* value = recipe.config.find(key);
    FT_CHECK(value != nullptr, "there is no option {}", key);
    facts.push_back({key, to_json(*value)});
  }
  distributed::require_agreement(group, facts);
}

void require_same_inputs(const RunInputs& inputs, distributed::Group& group) {
  if (group.size() == 1) return;
  std::vector<Fact> facts;
  for (const auto& [stream, dictionary] : inputs.task->dictionaries()) {
    RandomKey digest(0);
    for (const std::string& symbol : dictionary.symbols()) digest = digest.child(symbol);
    facts.push_back({fmt::format("the {} dictionary (dict.*.txt)", stream),
                     fmt::format("{} symbols, digest {:016x}", dictionary.size(), digest.bits())});
  }
  facts.push_back(subset_fact(inputs.training));
  for (const train::Subset& subset : inputs.validation) facts.push_back(subset_fact(subset));
  for (const Evaluation& evaluation : inputs.scoring->evaluations()) {
    facts.push_back(
        {"the files with which validation decodes", evaluation.generator->describe_inputs()});
  }
  const train::Start& start = inputs.start;
  facts.push_back({"the starting checkpoint",
                   start.point
                       ? fmt::format("{} at update {}", start.point->file.filename().string(),
                                     train::stored_updates(*start.point))
                       : "none"});
  facts.push_back({"the starting weights (model.w2v_path or the checkpoint)",
                   sketch(inputs.model->parameters())});
  distributed::require_agreement(group, facts);
}

}  // namespace fairtrain::run
