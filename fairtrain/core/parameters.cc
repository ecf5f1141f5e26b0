#include "fairtrain/core/parameters.h"

#include <algorithm>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/pulse.h"

namespace fairtrain {
namespace {

/// Leaves start at multiples of this many elements, which the fastest matrix kernels need.
constexpr int64_t kAlignment = 64;

int64_t round_up(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Drawn on the host, so that a seed gives the same model on every device.
at::Tensor draw(const Parameters::Entry& entry, RandomKey key) {
  const at::Generator generator = at::detail::createCPUGenerator(key.child(entry.name).bits());
  const at::Tensor values = at::empty(entry.shape, at::kFloat);
  const Init& init = entry.init;
  switch (init.kind) {
    case Init::Kind::kNormal:
      return values.normal_(init.first, init.second, generator);
    case Init::Kind::kUniform:
      return values.uniform_(init.first, init.second, generator);
    case Init::Kind::kConstant:
      break;
  }
  return values.fill_(init.first);
}

at::Tensor view_of(const Parameters::Leaf& leaf, const at::Tensor& flat) {
  return flat.narrow(0, leaf.extent.begin, c10::multiply_integers(leaf.shape)).view(leaf.shape);
}

}  // namespace

Extent Extent::within(Extent other) const {
  const int64_t first = std::clamp(begin, other.begin, other.end);
  return {first, std::clamp(end, first, other.end)};
}

Scope Scope::child(std::string_view name) const {
  return {*owner_, fmt::format("{}{}.", prefix_, name), first_update_};
}

Scope Scope::frozen_until(int64_t update) const {
  return {*owner_, prefix_, std::max(first_update_, update)};
}

at::Tensor Scope::add(std::string_view name, std::vector<int64_t> shape, Init init) const {
  return add_stacked({std::string(name)}, std::move(shape), init);
}

at::Tensor Scope::add_stacked(const std::vector<std::string>& names, std::vector<int64_t> shape,
                              Init init) const {
  std::vector<Leaf>& leaves = owner_->leaves_;
  FT_CHECK(!owner_->master_.defined(), "'{}' comes after the buffers were made", names.front());
  const int64_t begin = leaves.empty() ? 0 : leaves.back().extent.end;
  const int64_t size = c10::multiply_integers(shape);
  int64_t end = begin;
  for (const std::string& name : names) {
    owner_->entries_.push_back({prefix_ + name, shape, {end, end + size}, leaves.size(), init});
    end += size;
  }
  shape.front() *= std::ssize(names);
  leaves.push_back({.tensor = at::empty({0}, owner_->runtime_.options()),
                    .shape = std::move(shape),
                    .extent = {begin, round_up(end, kAlignment)},
                    .first_update = first_update_});
  return leaves.back().tensor;
}

void Scope::list_last(std::string_view name) const {
  const std::string prefix = child(name).prefix_;
  std::ranges::stable_partition(
      owner_->entries_, [&](const Entry& entry) { return !entry.name.starts_with(prefix); });
}

int64_t Parameters::count() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += entry.extent.size();
  return total;
}

Extent Parameters::extent() const { return {0, round_up(leaves_.back().extent.end, kBlock)}; }

void Parameters::allocate(const NamedTensors& given, RandomKey key) {
  master_ = at::zeros({extent().size()}, runtime_.options().dtype(at::kFloat));
  for (const Entry& entry : entries_) {
    const auto found = given.find(entry.name);
    const at::Tensor values = found != given.end() ? found->second : draw(entry, key);
    FT_CHECK(values.sizes() == at::IntArrayRef(entry.shape), "'{}' has another shape", entry.name);
    entry.of(master_).copy_(values);
    pulse::beat();
  }
  weights_ = master_.to(runtime_.dtype);
  for (const Leaf& leaf : leaves_) leaf.tensor.set_data(view_of(leaf, weights_));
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
  training_.clear();
  for (size_t i = 0; i < leaves_.size(); ++i) {
    const bool trains = updates_done >= leaves_[i].first_update;
    leaves_[i].tensor.set_requires_grad(trains);
    if (trains) training_.push_back(i);
  }
}

}  // namespace fairtrain
