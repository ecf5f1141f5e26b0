#include "fairtrain/train/state/optimizer_state.h"

#include <cmath>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/core/upload.h"
#include "fairtrain/distributed/replicas/strategies.h"

namespace fairtrain::train {
namespace {

using checkpoint::Node;
using SlotLayout = Optimizer::Slot::Layout;

bool is_in_share(const Parameters::Entry& entry, Extent share) {
  return entry.optimized() && entry.extent.within(share).size() > 0;
}

void copy_stored(const Node& stored, const at::Tensor& destination, const std::string& name) {
  if (stored.as<at::Tensor>().sizes() != destination.sizes()) {
    throw UserError({.what = fmt::format("the stored state of '{}' has another shape", name)});
  }
  destination.copy_(stored.as<at::Tensor>());
  pulse::beat();
}

}  // namespace

OptimizerState::OptimizerState(Parameters& parameters, Optimizer& optimizer,
                               distributed::Replicas& replicas, distributed::Group& group)
    : parameters_(parameters),
      optimizer_(optimizer),
      replicas_(replicas),
      group_(group),
      configured_settings_(present_settings()) {}

Node OptimizerState::present_settings() const {
  Node::Dict settings;
  for (const auto& [name, value] : optimizer_.settings()) settings.emplace_back(name, *value);
  return settings;
}

Node OptimizerState::save_weights() const {
  at::Tensor trained;
  replicas_.with_common_model(
      [&] { trained = replicas_.collect(replicas_.share().of(parameters_.master())); });
  if (!group_.leads()) return {};
  if (!std::isfinite(trained.sum().item<double>())) {
    throw RunError({.what = "the weights are no longer finite, so they were not saved",
                    .fix = "the checkpoints are unharmed. Lower optimization.lr"});
  }
  Node::Dict tensors;
  for (const Parameters::Entry& entry : parameters_.entries()) {
    // Frozen weights are on the host already, and never change.
    at::Tensor value = parameters_.value(entry);
    if (entry.kind == Parameters::Kind::kTrained) value = entry.of(trained);
    if (entry.kind == Parameters::Kind::kBuffer) value = distributed::host_copy(value);
    tensors.emplace_back(entry.name, std::move(value));
  }
  return tensors;
}

at::Tensor OptimizerState::collect(const Optimizer::Slot& slot) const {
  if (slot.layout == SlotLayout::kPerElement) return replicas_.collect(slot.values);
  if (slot.layout == SlotLayout::kGlobal) return distributed::host_copy(slot.values);
  std::vector<int64_t> foreign_rows;
  for (int64_t row = 0; row < std::ssize(parameters_.entries()); ++row) {
    if (!is_in_share(parameters_.entries()[row], replicas_.share())) foreign_rows.push_back(row);
  }
  const at::Tensor rows = slot.values.index_fill(0, upload(foreign_rows, group_.device()), 0);
  replicas_.sum_over_shares(rows);
  return rows.cpu();
}

Node OptimizerState::to_node(const std::vector<Optimizer::Slot>& slots,
                             const at::Tensor& steps) const {
  Node::Dict by_entry, global;
  for (int64_t row = 0; row < std::ssize(parameters_.entries()); ++row) {
    const Parameters::Entry& entry = parameters_.entries()[row];
    if (!entry.optimized() || steps.data_ptr<int64_t>()[entry.index] == 0) continue;
    Node::Dict state{{"step", steps.data_ptr<int64_t>()[entry.index]}};
    for (const auto& [name, layout, values, optional] : slots) {
      if (layout == SlotLayout::kPerElement) state.emplace_back(name, entry.of(values));
      if (layout == SlotLayout::kPerEntry) state.emplace_back(name, values[row]);
    }
    by_entry.emplace_back(entry.name, std::move(state));
  }
  for (const auto& [name, layout, values, optional] : slots) {
    if (layout == SlotLayout::kGlobal) global.emplace_back(name, values);
  }
  Node node = Node::Dict{{"state", std::move(by_entry)}};
  if (!global.empty()) node.set("global_state", std::move(global));
  return node;
}

Node::List OptimizerState::save_each_rank() const {
  const auto weights = replicas_.collect_each(parameters_.master());
  const auto steps = replicas_.collect_each(upload(optimizer_.steps(), group_.device()));
  std::vector<std::vector<Optimizer::Slot>> slots(weights.size());
  for (const Optimizer::Slot& slot : optimizer_.slots()) {
    const auto copies = replicas_.collect_each(slot.values);
    for (size_t rank = 0; rank < copies.size(); ++rank) {
      slots[rank].push_back({slot.name, slot.layout, copies[rank]});
    }
  }
  Node::List ranks;
  for (size_t rank = 0; rank < weights.size(); ++rank) {
    Node::Dict model;
    for (const Parameters::Entry& entry : parameters_.entries()) {
      if (entry.optimized()) model.emplace_back(entry.name, entry.of(weights[rank]));
    }
    ranks.push_back(to_node(slots[rank], steps[rank]));
    ranks.back().set("model", std::move(model));
  }
  return ranks;
}

Node OptimizerState::save() const {
  std::vector<Optimizer::Slot> slots = optimizer_.slots();
  for (Optimizer::Slot& slot : slots) slot.values = collect(slot);
  Node::List ranks = save_each_rank();
  if (!group_.leads()) return {};

  Node state = to_node(slots, upload(optimizer_.steps(), at::kCPU));
  state.set("settings", present_settings());
  state.set("configured_settings", configured_settings_);
  if (!ranks.empty()) state.set("ranks", std::move(ranks));
  return state;
}

void OptimizerState::restore(const Node& state) {
  restore_settings(state);
  const Node* ranks = state.find("ranks");
  if (ranks == nullptr || !replicas_.ranks_differ() ||
      std::ssize(ranks->as<Node::List>()) != group_.size()) {
    if (ranks != nullptr) {
      log::notice(
          "the checkpoint's {} ranks each had weights of their own; the run goes on from "
          "their mean",
          ranks->as<Node::List>().size());
    }
    return restore_slots(state);
  }
  const Node& own = ranks->as<Node::List>()[group_.rank()];
  for (const Parameters::Entry& entry : parameters_.entries()) {
    // A weight that was frozen in the stored run is the same on all ranks, and stored once.
    const Node* stored = own.at("model").find(entry.name);
    if (entry.optimized() && stored != nullptr) {
      copy_stored(*stored, parameters_.value(entry), entry.name);
    }
  }
  parameters_.refresh(parameters_.extent());
  restore_slots(own);
}

void OptimizerState::restore_slots(const Node& state) {
  const std::vector<Optimizer::Slot> slots = optimizer_.slots();
  const Extent share = replicas_.share();
  for (int64_t row = 0; row < std::ssize(parameters_.entries()); ++row) {
    const Parameters::Entry& entry = parameters_.entries()[row];
    const Node* stored = state.at("state").find(entry.name);
    if (stored == nullptr || !entry.optimized()) continue;
    optimizer_.steps()[entry.index] = stored->at("step").as<int64_t>();
    if (!is_in_share(entry, share)) continue;
    const Extent place{entry.extent.begin - share.begin, entry.extent.end - share.begin};
    for (const auto& [name, layout, values, optional] : slots) {
      if (layout == SlotLayout::kGlobal || (optional && stored->find(name) == nullptr)) continue;
      copy_stored(
          stored->at(name),
          layout == SlotLayout::kPerEntry ? values[row] : place.of(values).view(entry.shape),
          entry.name);
    }
  }
  for (const auto& [name, layout, values, optional] : slots) {
    if (layout == SlotLayout::kGlobal) copy_stored(state.at("global_state").at(name), values, name);
  }
}

void OptimizerState::restore_settings(const Node& state) {
  // fairseq goes on with a checkpoint's settings whatever the config says. A run that is carried on
  // from there does too, until the config's own value is changed.
  const Node* configured_then = state.find("configured_settings");
  for (const auto& [name, value] : optimizer_.settings()) {
    const double stored = state.at("settings").at(name).number(), configured = *value;
    if (configured_then != nullptr && configured_then->at(name).number() != configured) continue;
    if (stored == configured) continue;
    *value = stored;
    log::notice(
        "{}'s {} stays {}, as in the fairseq run, and is not the config's {}; "
        "checkpoint.reset_optimizer=true takes the config's",
        optimizer_.name(), name, stored, configured);
  }
}

}  // namespace fairtrain::train
