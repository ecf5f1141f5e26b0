#include "fairtrain/train/state/stored_run.h"

#include <set>

#include "fairtrain/checkpoint/format.h"

namespace fairtrain::train {
namespace {

using checkpoint::Node;

int64_t fairseq_updates(const Node& content) {
  const Node* history = content.find("optimizer_history");
  if (history == nullptr || history->as<Node::List>().empty()) return 0;
  return static_cast<int64_t>(history->as<Node::List>().back().at("num_updates").number());
}

int64_t fairseq_ranks(const Node& content) {
  for (const char* path :
       {"cfg.distributed_training.distributed_world_size", "args.distributed_world_size"}) {
    if (const Node* ranks = content.find_path(path)) return static_cast<int64_t>(ranks->number());
  }
  return 1;
}

/// The stored tensors that fairseq's optimizer has, in its order: no buffer, and a tied weight
/// once.
Node::Dict optimized_tensors(const Node& content, const Parameters& parameters) {
  std::set<std::string> seen;
  Node::Dict weights;
  for (const auto& [name, tensor] : content.at("model").as<Node::Dict>()) {
    const Parameters::Entry* entry = parameters.find(name);
    if (entry != nullptr && entry->kind == Parameters::Kind::kBuffer) continue;
    const std::string& own_name =
        entry != nullptr && !entry->tied_to.empty() ? entry->tied_to : name;
    if (seen.insert(own_name).second) weights.emplace_back(own_name, tensor);
  }
  return weights;
}

/// fairseq keys Adam's state by a parameter's place in the model. In fp16 it has a single entry,
/// with all parameters end to end.
Node moments_by_name(const Node& optimizer, const Node::Dict& weights) {
  const Node::List& places =
      optimizer.at("param_groups").as<Node::List>().at(0).at("params").as<Node::List>();
  const bool flat = places.size() == 1;
  if (!flat && places.size() != weights.size()) {
    throw UserError(
        {.what = fmt::format("the optimizer state is for {} tensors, and the model has {}",
                             places.size(), weights.size())});
  }
  Node::Dict by_name;
  int64_t offset = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const auto& weight = weights[i].second.as<at::Tensor>();
    const Node* state =
        optimizer.at("state").find(std::to_string(places[flat ? 0 : i].as<int64_t>()));
    if (state == nullptr || state->find("step") == nullptr) continue;
    Node entry = Node::Dict{{"step", static_cast<int64_t>(state->at("step").number())}};
    for (const char* name : {"exp_avg", "exp_avg_sq"}) {
      const auto& moment = state->at(name).as<at::Tensor>();
      if (flat && offset + weight.numel() > moment.numel()) {
        throw UserError({.what = "the optimizer state is smaller than the model"});
      }
      entry.set(name, flat ? moment.flatten().narrow(0, offset, weight.numel()).view(weight.sizes())
                           : moment);
    }
    by_name.emplace_back(weights[i].first, std::move(entry));
    offset += weight.numel();
  }
  return by_name;
}

Node translate_optimizer(const Node& optimizer, const Node::Dict& weights) {
  const Node& group = optimizer.at("param_groups").as<Node::List>().at(0);
  const Node::List& betas = group.at("betas").as<Node::List>();
  return Node::Dict{{"state", moments_by_name(optimizer, weights)},
                    {"settings", Node::Dict{{"beta1", betas.at(0)},
                                            {"beta2", betas.at(1)},
                                            {"epsilon", group.at("eps")},
                                            {"weight_decay", group.at("weight_decay")}}}};
}

Node translate_fairseq(const Node& content, const Parameters& parameters) {
  Node run, progress = Node::Dict{{"updates", fairseq_updates(content)}};
  if (const Node* extra = content.find("extra_state")) {
    if (const Node* best = extra->find("best")) progress.set("best_saved", best->number());
    if (const Node* seconds = extra->find("previous_training_time")) {
      progress.set("seconds", seconds->number());
    }
    if (const Node* iterator = extra->find("train_iterator")) {
      const Node* done = iterator->find("iterations_in_epoch");
      const bool within = done != nullptr && done->number() > 0;
      // Before version 2, a finished epoch was stored under its own number.
      const bool finished = !within && iterator->find("version") == nullptr;
      const int64_t epoch = iterator->at("epoch").as<int64_t>() + (finished ? 1 : 0);
      Node data = Node::Dict{{"epoch", std::max<int64_t>(epoch, 1)}};
      if (within)
        data.set("fairseq_batches_done",
                 static_cast<int64_t>(done->number()) * fairseq_ranks(content));
      run.set("data", std::move(data));
    }
  }
  run.set("progress", std::move(progress));
  if (const Node* optimizer = content.find("last_optimizer_state")) {
    run.set("optimizer", translate_optimizer(*optimizer, optimized_tensors(content, parameters)));
    if (const Node* scale = optimizer->find("loss_scale")) {
      run.set("loss_scaler", Node::Dict{{"scale", scale->number()}});
    }
  }
  return run;
}

}  // namespace

Node stored_run(const StartingPoint& start, const Model& model) {
  const Node* ours = checkpoint::fairtrain_part(start.content, start.file);
  if (ours != nullptr) return *ours;
  std::optional<Node> translated = model.translate_run(start.content, start.file);
  return translated ? std::move(*translated) : translate_fairseq(start.content, model.parameters());
}

int64_t stored_updates(const StartingPoint& start) {
  if (start.is_folder) return 0;
  const Node* ours = checkpoint::fairtrain_part(start.content, start.file);
  return ours != nullptr ? ours->at("progress").at("updates").as<int64_t>()
                         : fairseq_updates(start.content);
}

}  // namespace fairtrain::train
