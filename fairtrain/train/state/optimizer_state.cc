#include "fairtrain/train/state/optimizer_state.h"

#include <array>
#include <cmath>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/core/upload.h"

namespace fairtrain::train {
namespace {

using checkpoint::Node;
using optim::AdamOptions;

constexpr std::array<std::pair<const char*, double AdamOptions::*>, 4> kSettings{{
    {"beta1", &AdamOptions::beta1},
    {"beta2", &AdamOptions::beta2},
    {"epsilon", &AdamOptions::epsilon},
    {"weight_decay", &AdamOptions::weight_decay},
}};

Node to_node(const AdamOptions& options) {
  Node node;
  for (const auto& [name, member] : kSettings) node.set(name, options.*member);
  return node;
}

/// Copies the part of a parameter's stored tensor that lies in `share` into a buffer over it.
void copy_share(const Node& stored, const Parameters::Entry& entry, Extent share,
                const at::Tensor& buffer) {
  const auto& tensor = stored.as<at::Tensor>();
  if (tensor.sizes() != at::IntArrayRef(entry.shape)) {
    throw UserError(
        {.what = fmt::format("the stored state of '{}' has another shape", entry.name)});
  }
  const Extent part = entry.extent.within(share);
  if (part.size() == 0) return;
  buffer.narrow(0, part.begin - share.begin, part.size())
      .copy_(tensor.flatten().narrow(0, part.begin - entry.extent.begin, part.size()));
  pulse::beat();
}

}  // namespace

OptimizerState::OptimizerState(Parameters& parameters, optim::Adam& optimizer,
                               distributed::Replicas& replicas, distributed::Group& group)
    : parameters_(parameters),
      optimizer_(optimizer),
      replicas_(replicas),
      group_(group),
      configured_(optimizer.options()) {}

Node OptimizerState::by_name(const at::Tensor& flat) const {
  Node::Dict tensors;
  for (const Parameters::Entry& entry : parameters_.entries()) {
    tensors.emplace_back(entry.name, entry.of(flat));
  }
  return tensors;
}

Node OptimizerState::moments_by_name(const at::Tensor& mean, const at::Tensor& mean_square,
                                     const at::Tensor& steps) const {
  Node::Dict moments;
  for (const Parameters::Entry& entry : parameters_.entries()) {
    const int64_t count = steps.data_ptr<int64_t>()[entry.leaf];
    if (count == 0) continue;
    moments.emplace_back(entry.name, Node::Dict{{"step", count},
                                                {"exp_avg", entry.of(mean)},
                                                {"exp_avg_sq", entry.of(mean_square)}});
  }
  return moments;
}

Node OptimizerState::save_weights() const {
  at::Tensor weights;
  bool finite = true;
  replicas_.with_common_model([&] {
    const at::Tensor own = replicas_.share().of(parameters_.master());
    finite = std::isfinite(own.sum().item<double>());
    weights = replicas_.collect(own);
  });
  if (!finite) {
    throw RunError({.what = "the weights are no longer finite, so they were not saved",
                    .fix = "the checkpoints are unharmed. Lower optimization.lr"});
  }
  return group_.leads() ? by_name(weights) : Node();
}

Node OptimizerState::save() const {
  const optim::Adam::State& own = optimizer_.state();
  const at::Tensor mean = replicas_.collect(own.mean);
  const at::Tensor mean_square = replicas_.collect(own.mean_square);
  const auto each_weights = replicas_.collect_each(parameters_.master());
  const auto each_mean = replicas_.collect_each(own.mean);
  const auto each_mean_square = replicas_.collect_each(own.mean_square);
  const auto each_steps = replicas_.collect_each(upload(own.steps, group_.device()));
  if (!group_.leads()) return {};

  Node state =
      Node::Dict{{"state", moments_by_name(mean, mean_square, upload(own.steps, at::kCPU))},
                 {"settings", to_node(optimizer_.options())},
                 {"configured_settings", to_node(configured_)}};
  Node::List ranks;
  for (size_t rank = 0; rank < each_weights.size(); ++rank) {
    ranks.emplace_back(Node::Dict{
        {"model", by_name(each_weights[rank])},
        {"state", moments_by_name(each_mean[rank], each_mean_square[rank], each_steps[rank])}});
  }
  if (!ranks.empty()) state.set("ranks", std::move(ranks));
  return state;
}

void OptimizerState::restore(const Node& state) {
  restore_settings(state);
  const Node* ranks = state.find("ranks");
  if (ranks == nullptr || !replicas_.differ() ||
      std::ssize(ranks->as<Node::List>()) != group_.size()) {
    if (ranks != nullptr) {
      log::notice(
          "the checkpoint's {} ranks each had weights of their own; the run goes on from "
          "their mean",
          ranks->as<Node::List>().size());
    }
    return restore_moments(state.at("state"));
  }
  const Node& own = ranks->as<Node::List>()[group_.rank()];
  for (const Parameters::Entry& entry : parameters_.entries()) {
    copy_share(own.at("model").at(entry.name), entry, parameters_.extent(), parameters_.master());
  }
  parameters_.refresh(parameters_.extent());
  restore_moments(own.at("state"));
}

void OptimizerState::restore_moments(const Node& moments) {
  optim::Adam::State& own = optimizer_.state();
  for (const Parameters::Entry& entry : parameters_.entries()) {
    const Node* stored = moments.find(entry.name);
    if (stored == nullptr) continue;
    own.steps[entry.leaf] = stored->at("step").as<int64_t>();
    copy_share(stored->at("exp_avg"), entry, replicas_.share(), own.mean);
    copy_share(stored->at("exp_avg_sq"), entry, replicas_.share(), own.mean_square);
  }
}

void OptimizerState::restore_settings(const Node& state) {
  // fairseq goes on with a checkpoint's settings whatever the config says. A run that is carried on
  // from there does too, until the config's own value is changed.
  const Node* configured_then = state.find("configured_settings");
  for (const auto& [name, member] : kSettings) {
    const double stored = state.at("settings").at(name).number(), configured = configured_.*member;
    if (configured_then != nullptr && configured_then->at(name).number() != configured) continue;
    if (stored == configured) continue;
    optimizer_.options().*member = stored;
    log::notice(
        "Adam's {} stays {}, as in the fairseq run, and is not the config's {}; "
        "checkpoint.reset_optimizer=true takes the config's",
        name, stored, configured);
  }
}

}  // namespace fairtrain::train
