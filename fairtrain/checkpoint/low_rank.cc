#include "fairtrain/checkpoint/low_rank.h"

#include <algorithm>

#include <fmt/format.h>

#include "fairtrain/base/error.h"

namespace fairtrain::checkpoint {
namespace {

std::string ending_of_factor(std::string_view factor) { return fmt::format(".{}.weight", factor); }

}  // namespace

bool LowRankFactors::is_factor(std::string_view name) {
  return name.ends_with(ending_of_factor(kDown)) || name.ends_with(ending_of_factor(kUp));
}

LowRankFactors LowRankFactors::take_from(Node& content) {
  const Node* alpha = content.find_path("fairtrain.config.optimization.lora_alpha");
  if (alpha == nullptr || content.find("model") == nullptr) return {};
  LowRankFactors factors{.alpha = alpha->number()};
  Node::Dict rest;
  for (const auto& [name, value] : content.at("model").as<Node::Dict>()) {
    if (is_factor(name)) {
      factors.tensors[name] = value.as<at::Tensor>();
    } else {
      rest.emplace_back(name, value);
    }
  }
  content.set("model", std::move(rest));
  return factors;
}

void LowRankFactors::merge_into(Node& content) const {
  if (tensors.empty()) return;
  Node model = content.at("model");
  const std::string ending = ending_of_factor(kDown);
  for (const auto& [name, down] : tensors) {
    if (!name.ends_with(ending)) continue;
    const std::string layer = name.substr(0, name.size() - ending.size());
    const at::Tensor weight = model.at(layer + ".weight").as<at::Tensor>().to(at::kFloat);
    const auto up = tensors.find(layer + ending_of_factor(kUp));
    if (up == tensors.end() || down.dim() != 2 || weight.dim() != 2 ||
        down.size(1) != weight.size(1) ||
        up->second.sizes() != at::IntArrayRef{weight.size(0), down.size(0)}) {
      throw UserError({.what = fmt::format("LoRA's factors of '{}' do not fit its weight", layer),
                       .fix = "use the checkpoint as training wrote it"});
    }
    model.set(layer + ".weight", weight.addmm(up->second.to(at::kFloat), down.to(at::kFloat), 1,
                                              alpha / static_cast<double>(down.size(0))));
  }
  content.set("model", std::move(model));
}

}  // namespace fairtrain::checkpoint
