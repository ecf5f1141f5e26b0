#include "fairtrain/core/parameters.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>
#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/checkpoint/low_rank.h"

namespace fairtrain {
namespace {

/// Leaves start at multiples of this many elements, which the fastest matrix kernels need.
constexpr int64_t kAlignment = 64;

int64_t round_up(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// An entry's initial values. They are drawn on the host, so that a seed gives the same model on
/// every device.
at::Tensor draw(const Parameters::Entry& entry, RandomKey key) {
  const at::Generator generator = at::detail::createCPUGenerator(key.child(entry.seed_name).bits());
  const at::Tensor values = at::empty(entry.shape, at::kFloat);
  entry.init.fill(values, generator);
  return values;
}

int64_t end_of(const std::vector<Parameters::Leaf>& leaves) {
  return leaves.empty() ? 0 : leaves.back().extent.end;
}

at::Tensor view_of(const Parameters::Leaf& leaf, const at::Tensor& flat) {
  return flat.narrow(0, leaf.extent.begin, c10::multiply_integers(leaf.shape)).view(leaf.shape);
}

}  // namespace

Extent Extent::within(Extent other) const {
  const int64_t first = std::clamp(begin, other.begin, other.end);
  return {first, std::clamp(end, first, other.end)};
}

Scope Scope::child_like(std::string_view name, std::string_view twin) const {
  Scope scope = *this;
  scope.prefix_ = fmt::format("{}{}.", prefix_, name);
  scope.seed_prefix_ = fmt::format("{}{}.", seed_prefix_, twin);
  return scope;
}

Scope Scope::frozen_until(int64_t update) const {
  Scope scope = *this;
  scope.first_update_ = std::max(first_update_, update);
  return scope;
}

Scope Scope::in_group(ParameterGroup group) const {
  Scope scope = *this;
  scope.group_ = group;
  return scope;
}

Scope Scope::as_head() const {
  Scope scope = *this;
  scope.role_ = WeightRole::kHead;
  return scope;
}

at::Tensor Scope::add(std::string_view name, std::vector<int64_t> shape, const Init& init) const {
  return add_stacked({std::string(name)}, std::move(shape), init);
}

at::Tensor Scope::add_stacked(const std::vector<std::string>& names, std::vector<int64_t> shape,
                              const Init& init) const {
  FT_CHECK(!owner_->master_.defined(), "'{}' comes after the buffers were made", names.front());
  const WeightDepth depth = owner_->descend_to(prefix_ + names.front(), role_);
  const int64_t chosen = std::ranges::count_if(names, [&](const std::string& name) {
    return owner_->plan_.trains(prefix_ + name, role_, depth);
  });
  if (chosen > 0 && chosen < std::ssize(names)) {
    throw UserError(
        {.what = fmt::format("{} are one tensor, so they train or freeze together",
                             fmt::join(names, ", ")),
         .where = prefix_ + "*",
         .fix = "name all of them or none, in optimization.freeze and optimization.train_only"});
  }
  const Kind kind = first_update_ == kNever || chosen == 0 ? Kind::kFrozen : Kind::kTrained;
  std::vector<Leaf>& leaves = kind == Kind::kFrozen ? owner_->frozen_leaves_ : owner_->leaves_;
  const int64_t begin = end_of(leaves), size = c10::multiply_integers(shape);
  int64_t end = begin;
  for (const std::string& name : names) {
    owner_->entries_.push_back({prefix_ + name,
                                shape,
                                kind,
                                leaves.size(),
                                {end, end + size},
                                init,
                                "",
                                seed_prefix_ + name});
    end += size;
  }
  if (names.size() > 1) shape.front() *= std::ssize(names);
  leaves.push_back({.tensor = at::empty({0}, runtime().options()),
                    .shape = std::move(shape),
                    .extent = {begin, round_up(end, kAlignment)},
                    .first_update = first_update_,
                    .group = group_,
                    .role = role_,
                    .depth = depth});
  return leaves.back().tensor;
}

std::optional<LowRankUpdate> Scope::add_low_rank(int64_t inputs, int64_t outputs) const {
  const WeightPlan& plan = owner_->plan_;
  const std::string name = prefix_ + "weight";
  if (role_ == WeightRole::kHead || first_update_ == kNever || !plan.lora_targets.match(name) ||
      !plan.trains(name, WeightRole::kLowRank, owner_->descend_to(name, role_)))
    return std::nullopt;
  Scope factors = *this;
  factors.role_ = WeightRole::kLowRank;
  const auto add_aside = [&](std::string_view factor, std::vector<int64_t> shape,
                             const Init& init) {
    at::Tensor tensor = factors.add(fmt::format("{}.weight", factor), std::move(shape), init);
    owner_->low_rank_entries_.push_back(std::move(owner_->entries_.back()));
    owner_->entries_.pop_back();
    return tensor;
  };
  const double bound = 1 / std::sqrt(inputs);
  return LowRankUpdate{
      add_aside(checkpoint::LowRankFactors::kDown, {plan.lora_rank, inputs},
                Init::uniform(-bound, bound)),
      add_aside(checkpoint::LowRankFactors::kUp, {outputs, plan.lora_rank}, Init::constant(0)),
      plan.lora_alpha / static_cast<double>(plan.lora_rank)};
}

at::Tensor Scope::tie(std::string_view name, const at::Tensor& weight) const {
  const auto first = std::ranges::find_if(owner_->entries_, [&](const Entry& entry) {
    if (entry.kind == Kind::kBuffer || !entry.tied_to.empty()) return false;
    const Leaf& leaf =
        (entry.kind == Kind::kFrozen ? owner_->frozen_leaves_ : owner_->leaves_)[entry.index];
    return leaf.tensor.is_same(weight) && leaf.shape == entry.shape;
  });
  FT_CHECK(first != owner_->entries_.end(), "'{}' is tied to no whole weight", name);
  Entry tied = *first;
  tied.tied_to = std::exchange(tied.name, prefix_ + std::string(name));
  owner_->entries_.push_back(std::move(tied));
  return weight;
}

Buffer Scope::buffer(std::string_view name, std::vector<int64_t> shape, at::ScalarType dtype,
                     const Init& init, BufferRule rule) const {
  at::Tensor value = at::empty(shape, runtime().options().dtype(dtype));
  owner_->entries_.push_back({.name = prefix_ + std::string(name),
                              .shape = std::move(shape),
                              .kind = Kind::kBuffer,
                              .index = owner_->buffers_.size(),
                              .init = init,
                              .seed_name = seed_prefix_ + std::string(name)});
  return owner_->buffers_.add(std::move(value), std::move(rule));
}

std::vector<at::Tensor> Scope::trained_weights() const {
  std::set<size_t> leaves;
  for (const auto* entries : {&owner_->entries_, &owner_->low_rank_entries_}) {
    for (const Entry& entry : *entries) {
      if (entry.kind == Kind::kTrained && entry.name.starts_with(prefix_))
        leaves.insert(entry.index);
    }
  }
  std::vector<at::Tensor> weights;
  for (const size_t leaf : leaves) weights.push_back(owner_->leaves_[leaf].tensor);
  return weights;
}

Parameters::Parameters(Runtime runtime)
    : runtime_{runtime.device, runtime.dtype},
      plan_(runtime.plan != nullptr ? *runtime.plan : WeightPlan()) {}

WeightDepth Parameters::descend_to(std::string_view name, WeightRole role) {
  const std::string_view layer = role == WeightRole::kHead ? "" : layer_of(name);
  if (!layer.empty()) layers_.emplace(layer);
  return {std::ssize(layers_), !layer.empty()};
}

void Parameters::finish_plan() {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const Entry& entry : entries_) names.push_back(entry.name);
  plan_.require_fit(names, std::ssize(layers_));
  if (plan_.lora_rank > 0 && low_rank_entries_.empty()) {
    throw UserError({"LoRA has no linear layer to update", "optimization.lora_targets",
                     "name linear layers that are neither frozen nor in the head"});
  }
  for (const std::string& pattern : plan_.only_trained.patterns) {
    const NamePatterns one{.patterns = {pattern}};
    if (std::ranges::any_of(entries_, [&](const Entry& entry) {
          return entry.kind == Kind::kTrained && one.match(entry.name);
        }))
      continue;
    throw UserError({fmt::format("'{}' is to train, but other options freeze all of it", pattern),
                     plan_.only_trained.option,
                     "check optimization.freeze and freeze_layers, and for the convolutions "
                     "model.feature_grad_mult"});
  }
  if (plan_.chooses_weights() && std::ranges::count(leaves_, 0, &Leaf::first_update) == 0) {
    throw UserError(
        {.what = "no weight is left to train in the first update",
         .fix = leaves_.empty() ? "freeze less" : "set model.freeze_finetune_updates=0"});
  }
  std::ranges::move(std::exchange(low_rank_entries_, {}), std::back_inserter(entries_));
  for (Leaf& leaf : leaves_)
    leaf.group.rate_scale *= plan_.rate_scale(leaf.role, leaf.depth, std::ssize(layers_));
  for (const Entry& entry : entries_) {
    if (entry.optimized() && plan_.without_decay.match(entry.name))
      leaves_[entry.index].group.decay_scale = 0;
  }
}

void Parameters::order_names(const std::vector<std::string_view>& parts) {
  // For each part of a name: its place in `parts`, and when its prefix first appeared.
  std::map<std::string, std::vector<std::pair<int64_t, size_t>>> keys;
  std::map<std::string, size_t> first_seen;
  for (const Entry& entry : entries_) {
    std::string prefix;
    for (const auto piece : std::views::split(entry.name, '.')) {
      const std::string_view part(piece.begin(), piece.end());
      prefix.append(part).push_back('.');
      keys[entry.name].emplace_back(
          std::ranges::find(parts, part) - parts.begin(),
          first_seen.try_emplace(prefix, first_seen.size()).first->second);
    }
  }
  std::ranges::sort(entries_, {}, [&](const Entry& entry) -> auto& { return keys.at(entry.name); });
}

const Parameters::Entry* Parameters::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found != entries_.end() ? &*found : nullptr;
}

int64_t Parameters::count() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += entry.tied_to.empty() ? entry.extent.size() : 0;
  return total;
}

Extent Parameters::extent() const { return {0, round_up(end_of(leaves_), kBlock)}; }

int64_t Parameters::bytes() const {
  size_t total = master_.nbytes() + frozen_.nbytes();
  if (!weights_.is_same(master_)) total += weights_.nbytes();
  if (runtime_.device.is_cpu() && !unrounded_.is_same(frozen_)) total += unrounded_.nbytes();
  for (size_t i = 0; i < buffers_.size(); ++i) total += buffers_.value(i).nbytes();
  return static_cast<int64_t>(total);
}

at::Tensor Parameters::given_values(const Entry& entry, const NamedTensors& given) const {
  at::Tensor values;
  for (const Entry& other : entries_) {
    if (&other != &entry && other.tied_to != entry.name) continue;
    const auto found = given.find(other.name);
    if (found == given.end()) continue;
    FT_CHECK(found->second.sizes() == at::IntArrayRef(entry.shape), "'{}' has another shape",
             other.name);
    if (values.defined() && !values.equal(found->second)) {
      throw UserError({.what = fmt::format("this model ties '{}' to '{}', but the stored weights "
                                           "of the two differ",
                                           other.name, entry.name),
                       .fix = "turn off the option that shares them"});
    }
    values = found->second;
  }
  return values;
}

void Parameters::allocate(const NamedTensors& given, RandomKey key) {
  finish_plan();
  master_ = at::zeros({extent().size()}, runtime_.options().dtype(at::kFloat));
  unrounded_ = at::zeros({end_of(frozen_leaves_)}, at::kFloat);
  for (const Entry& entry : entries_) {
    if (!entry.tied_to.empty()) continue;
    const at::Tensor values = given_values(entry, given);
    value(entry).copy_(values.defined() ? values : draw(entry, key));
    pulse::beat();
  }
  weights_ = master_.to(runtime_.dtype);
  frozen_ = unrounded_.to(runtime_.options());
  for (const Leaf& leaf : leaves_) leaf.tensor.set_data(view_of(leaf, weights_));
  for (const Leaf& leaf : frozen_leaves_) leaf.tensor.set_data(view_of(leaf, frozen_));
}

at::Tensor Parameters::value(const Entry& entry) const {
  if (entry.kind == Kind::kBuffer) return buffers_.value(entry.index);
  return entry.of(entry.kind == Kind::kFrozen ? unrounded_ : master_);
}

void Parameters::assign(const Entry& entry, const at::Tensor& values) {
  value(entry).copy_(values);
  if (entry.kind == Kind::kTrained) refresh(entry.extent);
  if (entry.kind == Kind::kFrozen) entry.of(frozen_).copy_(values);
}

void Parameters::refresh(Extent extent) {
  if (!weights_.is_same(master_)) extent.of(weights_).copy_(extent.of(master_));
}

void Parameters::begin_update(int64_t updates_done) {
  if (gradients_.defined()) {
    gradients_.zero_();
  } else {
    gradients_ = at::zeros({extent().size()}, runtime_.options());
    // Autograd adds in place to a gradient that is already there.
    for (const Leaf& leaf : leaves_) leaf.tensor.mutable_grad() = view_of(leaf, gradients_);
  }
  updates_done_ = updates_done;
  buffers_.begin_update();
  training_.clear();
  for (size_t i = 0; i < leaves_.size(); ++i) {
    const bool trains = updates_done >= leaves_[i].first_update;
    leaves_[i].tensor.set_requires_grad(trains);
    if (trains) training_.push_back(i);
  }
}

}  // namespace fairtrain
