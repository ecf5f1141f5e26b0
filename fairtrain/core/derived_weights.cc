#include "fairtrain/core/derived_weights.h"

#include <algorithm>
#include <map>

#include <torch/csrc/autograd/function.h>

#include "fairtrain/core/autograd_node.h"

namespace fairtrain {
namespace {

using torch::autograd::variable_list;

/// Passes the incoming gradient on to its first input, and gives the others theirs from a list.
struct CollectedBackward : torch::autograd::Node {
  variable_list collected;

  variable_list apply(variable_list&& gradients) override {
    gradients.insert(gradients.end(), collected.begin(), collected.end());
    return std::move(gradients);
  }
};

}  // namespace

/// Weights are told apart by their address.
struct DerivedWeights::Kept {
  struct Differentiable {
    const void* weight;
    at::Tensor with_history;
    at::Tensor collector;  ///< The same values as a leaf, for the passes before the last.
  };
  struct Constant {
    std::vector<int64_t> variant;
    at::Tensor values;
  };

  std::vector<Differentiable> differentiable;
  std::map<const void*, Constant> constants;
  bool in_last_pass = false;
};

DerivedWeights DerivedWeights::for_one_update() {
  DerivedWeights derived;
  derived.kept_ = std::make_shared<Kept>();
  return derived;
}

at::Tensor DerivedWeights::get(const at::Tensor& weight, const Make& make) const {
  if (!kept_) return make();
  std::vector<Kept::Differentiable>& all = kept_->differentiable;
  auto found = std::ranges::find(all, weight.const_data_ptr(), &Kept::Differentiable::weight);
  if (found == all.end()) {
    const at::Tensor made = make();
    found = all.insert(all.end(), {weight.const_data_ptr(), made,
                                   made.detach().set_requires_grad(made.requires_grad())});
  }
  return kept_->in_last_pass ? found->with_history : found->collector;
}

at::Tensor DerivedWeights::get_constant(const at::Tensor& weight,
                                        const std::vector<int64_t>& variant,
                                        const Make& make) const {
  const at::NoGradGuard no_history;
  if (!kept_) return make();
  Kept::Constant& constant = kept_->constants[weight.const_data_ptr()];
  if (!constant.values.defined() || constant.variant != variant) {
    constant.values.reset();  // So that the old and the new are never held together.
    constant = {variant, make()};
  }
  return constant.values;
}

void DerivedWeights::begin_last_pass() const {
  if (kept_) kept_->in_last_pass = true;
}

at::Tensor DerivedWeights::with_collected_gradients(const at::Tensor& loss) const {
  if (!kept_) return loss;
  const auto node = make_autograd_node<CollectedBackward>();
  variable_list inputs = {loss};
  for (const Kept::Differentiable& derived : kept_->differentiable) {
    if (!derived.collector.grad().defined()) continue;
    inputs.push_back(derived.with_history);
    node->collected.push_back(derived.collector.grad());
  }
  return node->collected.empty() ? loss : with_backward_node(node, inputs);
}

}  // namespace fairtrain
