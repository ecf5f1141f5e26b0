#include "fairtrain/core/weight_plan.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fnmatch.h>

#include "fairtrain/base/error.h"

namespace fairtrain {
namespace {

bool has_part(std::string_view name, const std::string& pattern) {
  return fnmatch(fmt::format("*.{}.*", pattern).c_str(), fmt::format(".{}.", name).c_str(), 0) == 0;
}

}  // namespace

bool NamePatterns::match(std::string_view name) const {
  return std::ranges::any_of(patterns, [&](const std::string& one) { return has_part(name, one); });
}

WeightPlan WeightPlan::declare(config::Section& optimization) {
  const auto names = [&](std::string_view key, std::vector<std::string> fallback,
                         std::string_view help) {
    return NamePatterns{optimization.path(key),
                        optimization.option(key, std::move(fallback), help)};
  };
  WeightPlan plan{
      .frozen = names("freeze", {},
                      "Weights that never train, by parts of their names, such as [pos_conv]."),
      .only_trained =
          names("train_only", {}, "Train just the head and these weights, named likewise."),
      .frozen_layers = optimization.option<int64_t>(
          "freeze_layers", 0, "Freeze so many of the lowest layers, and all below them.",
          config::at_least(0)),
      .head_rate_scale = optimization.option(
          "head_lr_scale", 1.0, "Multiplies the head's learning rate.", config::at_least(0)),
      .layer_decay = optimization.option(
          "lr_layer_decay", 1.0, "Each layer learns at this share of the rate of the one above it.",
          config::in_range(0, 1)),
      .without_decay =
          names("no_weight_decay", {}, "Weights without weight decay, such as [bias, '*norm']."),
      .lora_rank = optimization.option<int64_t>(
          "lora_rank", 0, "Train the head and LoRA's updates of this rank, and freeze the rest.",
          config::in_range(0, 4096)),
      .lora_alpha =
          optimization.option("lora_alpha", 16.0, "An update is multiplied by this, over its rank.",
                              config::in_range(1e-6, 1e6)),
      .lora_targets = names("lora_targets", {"layers"},
                            "The linear layers that get an update, such as [q_proj, v_proj]."),
  };
  if (plan.lora_rank == 0) plan.lora_targets.patterns.clear();
  return plan;
}

bool WeightPlan::chooses_weights() const {
  return !frozen.patterns.empty() || !only_trained.patterns.empty() || frozen_layers > 0 ||
         lora_rank > 0;
}

bool WeightPlan::trains(std::string_view name, WeightRole role, WeightDepth depth) const {
  if (frozen.match(name)) return false;
  if (role == WeightRole::kHead) return true;
  if (depth.layers - (depth.in_layer ? 1 : 0) < frozen_layers) return false;
  if (role == WeightRole::kLowRank) return true;
  return (lora_rank == 0 && only_trained.patterns.empty()) || only_trained.match(name);
}

double WeightPlan::rate_scale(WeightRole role, WeightDepth depth, int64_t layers) const {
  if (role == WeightRole::kHead) return head_rate_scale;
  const bool on_top = depth.layers == layers && !depth.in_layer;
  return on_top ? 1 : std::pow(layer_decay, layers + 1 - depth.layers);
}

void WeightPlan::require_fit(const std::vector<std::string>& names, int64_t layers) const {
  if (frozen_layers > layers) {
    throw UserError(
        {fmt::format("{} layers are to be frozen, and the model has {}", frozen_layers, layers),
         "optimization.freeze_layers", "lower it"});
  }
  for (const NamePatterns* given : {&frozen, &only_trained, &without_decay, &lora_targets}) {
    for (const std::string& pattern : given->patterns) {
      if (std::ranges::any_of(names,
                              [&](const std::string& name) { return has_part(name, pattern); }))
        continue;
      throw UserError({fmt::format("no weight has '{}' in its name", pattern), given->option,
                       fmt::format("give whole parts between the dots of a name such as {}",
                                   names[names.size() / 2])});
    }
  }
}

std::string_view layer_of(std::string_view name) {
  constexpr std::string_view kLayers = ".layers.";
  const size_t place = name.find(kLayers);
  if (place == std::string_view::npos) return {};
  return name.substr(0, name.find('.', place + kLayers.size()));
}

}  // namespace fairtrain
