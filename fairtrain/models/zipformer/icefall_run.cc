#include "fairtrain/models/zipformer/icefall_run.h"

#include <algorithm>
#include <map>

#include <ATen/ops/zeros.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/optim/scaled_adam.h"

namespace fairtrain::zipformer {
namespace {

using checkpoint::Node;

int64_t whole_number_in(const Node& content, std::string_view key) {
  const Node* entry = content.find(key);
  return entry != nullptr ? static_cast<int64_t>(entry->number()) : 0;
}

/// One tensor's state, out of that of the stack of all tensors of its shape.
Node unstacked_state(const Node& stack, int64_t place) {
  const auto part = [&](const char* name, int64_t axis) {
    const auto& all = stack.at(name).as<at::Tensor>();
    if (all.dim() <= axis || all.size(axis) <= place)
      throw UserError({.what = "the optimizer's state is for another model"});
    return all.select(axis, place);
  };
  const bool has_size = stack.find("param_rms") != nullptr;
  return Node::Dict{
      {"step", whole_number_in(stack, "step")},
      {"delta", part("delta", 0)},
      {"exp_avg_sq", part("exp_avg_sq", 0)},
      {"param_rms", has_size ? part("param_rms", 0).sum() : at::zeros({})},
      {"scale_grads",
       has_size ? part("scale_grads", 1).flatten() : at::zeros({optim::ScaledAdam::kSizePeriod})},
      {"scale_exp_avg_sq", has_size ? part("scale_exp_avg_sq", 0).sum() : at::zeros({})}};
}

/// icefall stacks the tensors of each shape, and keys a stack's state by its first member's place.
Node translate_scaled_adam(const Node& content) {
  const Node& stacks = content.at("optimizer").at("state");
  const Node* stored_average = content.find("model_avg");
  const Node average = stored_average != nullptr ? Node(tensors_of(*stored_average)) : Node();
  struct Stacked {
    std::string key;
    int64_t members = 0;
  };
  std::map<std::vector<int64_t>, Stacked> by_shape;
  Node::Dict states;
  for (const auto& [name, weight] : tensors_of(content.at("model"))) {
    Stacked& stack = by_shape
                         .try_emplace(weight.as<at::Tensor>().sizes().vec(),
                                      Stacked{std::to_string(states.size())})
                         .first->second;
    Node& state =
        states.emplace_back(name, unstacked_state(stacks.at(stack.key), stack.members++)).second;
    if (const Node* mean = average.find(name)) state.set(checkpoint::RunningAverage::kSlot, *mean);
  }

  Node global = Node::Dict{{"model_norms", at::zeros({optim::ScaledAdam::kNormsKept})},
                           {"model_norm_threshold", at::zeros({})}};
  for (const auto& [key, stack] : stacks.as<Node::Dict>()) {
    if (const Node* norms = stack.find("model_norms")) global.set("model_norms", *norms);
    if (const Node* threshold = stack.find("model_norm_threshold"))
      global.set("model_norm_threshold", at::zeros({}).fill_(threshold->number()));
  }
  return Node::Dict{{"state", std::move(states)}, {"global_state", std::move(global)}};
}

}  // namespace

Node::Dict tensors_of(const Node& state_dict) {
  constexpr std::string_view kOldPrefix = "module.";
  Node::Dict tensors;
  for (const auto& [name, value] : state_dict.as<Node::Dict>()) {
    if (value.get<at::Tensor>() != nullptr)
      tensors.emplace_back(name.substr(name.starts_with(kOldPrefix) ? kOldPrefix.size() : 0),
                           value);
  }
  return tensors;
}

Node translate_icefall_run(const Node& content, const std::filesystem::path& file) {
  // Only its name tells a save within an epoch from one after it.
  const bool within = file.filename().native().starts_with("checkpoint-");
  const int64_t epoch =
      std::max<int64_t>(whole_number_in(content, "cur_epoch") + (within ? 0 : 1), 1);
  if (within)
    log::notice("icefall stopped within epoch {}, in an order of its own; the epoch begins again",
                epoch);
  Node run =
      Node::Dict{{"progress", Node::Dict{{"updates", whole_number_in(content, "batch_idx_train")}}},
                 {"data", Node::Dict{{"epoch", epoch}}}};
  if (content.find("optimizer") != nullptr) run.set("optimizer", translate_scaled_adam(content));
  if (const Node* scale = content.find_path("grad_scaler.scale"))
    run.set("loss_scaler", Node::Dict{{"scale", scale->number()}});
  return run;
}

checkpoint::RunningAverage icefall_running_average(const checkpoint::ModelFiles& files) {
  const Node* weights = files.content.find("model_avg");
  const int64_t period = whole_number_in(files.content, "average_period"),
                updates = whole_number_in(files.content, "batch_idx_train");
  if (weights == nullptr || period < 1) checkpoint::RunningAverage::refuse_absent(files);
  return {tensors_of(*weights), updates - updates % period};
}

}  // namespace fairtrain::zipformer
