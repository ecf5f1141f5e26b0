#include "fairtrain/tuning/comparison.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <ATen/core/grad_mode.h>
#include <ATen/ops/randn.h>
#include <torch/csrc/autograd/autograd.h>

#include "fairtrain/base/error.h"

namespace fairtrain::tuning {
namespace {

constexpr double kInfiniteError = std::numeric_limits<double>::infinity();

/// Two correct implementations round at other places and sum in other orders, so either may be the
/// one whose error is some times the other's. A faulty kernel's error is near 1.
constexpr double kTimesReferenceError = 5;

/// The error that passes however exact the reference happens to be.
double least_allowed(at::ScalarType dtype) {
  // Eight roundings, to 11 or to 8 bits.
  if (dtype == at::kHalf) return 8 * 0x1p-11;
  if (dtype == at::kBFloat16) return 8 * 0x1p-8;
  // Room for a GPU's fast exponential and for long sums, but not for one rounding to 16 bits.
  return 5e-5;
}

double error_of(const at::Tensor& found, const at::Tensor& exact) {
  if (!found.defined() || found.sizes() != exact.sizes()) return kInfiniteError;
  // The maximum of a tensor that holds a NaN is NaN.
  const auto difference = found.to(at::kDouble).sub(exact).abs_().max().item<double>();
  if (!std::isfinite(difference)) return kInfiniteError;
  return difference == 0 ? 0 : difference / exact.abs().max().item<double>();
}

/// Random values that the model's precision holds exactly, so that every form gets the same.
at::Tensor noise_like(const at::Tensor& like, double scale, at::ScalarType dtype) {
  return at::randn(like.sizes(), like.options().dtype(at::kFloat)).mul_(scale).to(dtype);
}

/// The results of a workload in fp64, and the means to get the same results from another form.
class ExactPass {
 public:
  ExactPass(const Workload& workload, bool trains, at::ScalarType dtype) : workload_(workload) {
    const at::AutoGradMode mode(trains);
    Tensors inputs;
    for (const Input& input : workload.inputs) {
      inputs.push_back(input.values.to(at::kDouble).requires_grad_(trains));
    }
    const Tensors outputs = workload.exact(inputs);
    for (const at::Tensor& output : outputs) results_.push_back(output.detach());
    if (!trains || inputs.empty()) return;

    for (const at::Tensor& output : outputs) directions_.push_back(noise_like(output, 1, dtype));
    backward(outputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const at::Tensor& gradient = inputs[i].grad();
      const bool is_weight = workload.inputs[i].kind == Input::Kind::kWeight;
      // As large as the new gradient, so that neither hides a fault in the other.
      const auto size = gradient.square().mean().sqrt().item<double>();
      earlier_gradients_.push_back(is_weight ? noise_like(gradient, size, dtype) : at::Tensor());
      results_.push_back(is_weight ? gradient.add(earlier_gradients_.back()) : gradient);
    }
  }

  /// A deviation for each output and gradient, with the minimum tolerance for its precision.
  std::vector<Deviation> deviations_of(const Workload::Form& form) const {
    const Tensors found = run(form);
    FT_CHECK(found.size() == results_.size(), "an op gave {} results", found.size());
    const size_t outputs = workload_.outputs.size();
    std::vector<Deviation> deviations;
    for (size_t i = 0; i < found.size(); ++i) {
      deviations.push_back(
          {.result = i < outputs ? "the " + workload_.outputs[i]
                                 : "the gradient of the " + workload_.inputs[i - outputs].name,
           .error = error_of(found[i], results_[i]),
           .allowed = least_allowed(found[i].defined() ? found[i].scalar_type() : at::kFloat)});
    }
    return deviations;
  }

 private:
  void backward(const Tensors& outputs) const {
    Tensors directions;
    for (size_t i = 0; i < outputs.size(); ++i) {
      directions.push_back(directions_[i].to(outputs[i].scalar_type()).clone());
    }
    torch::autograd::backward(outputs, directions);
  }

  Tensors run(const Workload::Form& form) const {
    const bool has_gradients = !directions_.empty();
    const at::AutoGradMode mode(has_gradients);
    Tensors inputs;
    for (size_t i = 0; i < workload_.inputs.size(); ++i) {
      inputs.push_back(workload_.inputs[i].values.clone().requires_grad_(has_gradients));
      if (has_gradients && earlier_gradients_[i].defined()) {
        inputs[i].mutable_grad() = earlier_gradients_[i].clone();
      }
    }
    Tensors results = form(inputs);
    if (has_gradients) {
      backward(results);
      for (const at::Tensor& input : inputs) results.push_back(input.grad());
    }
    for (at::Tensor& result : results) {
      if (result.defined()) result = result.detach();
    }
    return results;
  }

  const Workload& workload_;
  Tensors results_;            ///< The outputs, then the gradients of the inputs.
  Tensors directions_;         ///< The gradients of the outputs.
  Tensors earlier_gradients_;  ///< For each input; undefined for an activation.
};

}  // namespace

Deviation compare(const OpEntry& entry, const OpUse& use, const Runtime& runtime,
                  int64_t elements) {
  const auto measure = [&](const OpUse& measured, Workload::Form Workload::* form) {
    seed_device(runtime.device, RandomKey(measured.trains ? 1 : 2));
    const Workload workload = entry.workload(measured, runtime, elements);
    return ExactPass(workload, measured.trains, runtime.dtype).deviations_of(workload.*form);
  };
  const OpUse in_validation{.op = use.op, .sizes = use.sizes, .trains = false};
  OpUses passes{use};
  if (use != in_validation && entry.serves(in_validation, runtime)) passes.push_back(in_validation);

  std::vector<Deviation> all;
  for (OpUse pass : passes) {
    // The tuned form goes first, or memory that it fails to write could hold the right answer.
    std::vector<Deviation> tuned = measure(pass, &Workload::tuned);
    // The reference would draw other masks, and its rounding is the same without them.
    pass.dropout = 0;
    const std::vector<Deviation> reference = measure(pass, &Workload::reference);
    for (size_t i = 0; i < tuned.size(); ++i) {
      // A reference that overflows must not excuse everything.
      if (std::isfinite(reference[i].error)) {
        tuned[i].allowed = std::max(tuned[i].allowed, kTimesReferenceError * reference[i].error);
      }
      all.push_back(tuned[i]);
    }
  }
  return std::ranges::max(all, {}, [](const Deviation& one) { return one.error / one.allowed; });
}

}  // namespace fairtrain::tuning
