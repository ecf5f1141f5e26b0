#include "fairtrain/tuning/timing.h"

#include <algorithm>
#include <cmath>

#include <ATen/core/grad_mode.h>
#include <ATen/ops/randn_like.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/autograd.h>

#include "fairtrain/base/deadline.h"

namespace fairtrain::tuning {
namespace {

/// A timing round spans several of the time slices in which a GPU serves its processes, so that
/// another process on the card slows every round alike. It also dwarfs the wait at a round's end.
constexpr double kGpuRoundSeconds = 0.01;

/// Calls the forms of a workload again and again, as the passes of an update do.
class Repeater {
 public:
  Repeater(const Workload& workload, bool trains, at::Device device)
      : workload_(workload), has_backward_(trains && !workload.inputs.empty()), device_(device) {
    for (const Input& input : workload.inputs) {
      inputs_.push_back(input.values.detach().requires_grad_(has_backward_));
      if (has_backward_ && input.kind == Input::Kind::kWeight) {
        inputs_.back().mutable_grad() = at::zeros_like(input.values);
      }
    }
  }

  double seconds_per_call(const Workload::Form& form, int calls) {
    wait_for_device();
    const auto start = Clock::now();
    for (int i = 0; i < calls; ++i) call(form);
    wait_for_device();
    return Seconds(Clock::now() - start).count() / calls;
  }

 private:
  void wait_for_device() const { at::zeros({1}, at::TensorOptions(device_)).cpu(); }

  void call(const Workload::Form& form) {
    const at::AutoGradMode mode(has_backward_);
    const Tensors outputs = form(inputs_);
    if (!has_backward_) return;
    while (directions_.size() < outputs.size()) {
      directions_.push_back(at::randn_like(outputs[directions_.size()]));
    }
    torch::autograd::backward(outputs, directions_);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (workload_.inputs[i].kind != Input::Kind::kWeight) inputs_[i].mutable_grad().reset();
    }
  }

  const Workload& workload_;
  bool has_backward_;
  at::Device device_;
  Tensors inputs_;
  Tensors directions_;
};

}  // namespace

Times time_forms(const Workload& workload, bool trains, at::Device device, int rounds) {
  Repeater repeater(workload, trains, device);
  // A first call loads code, compiles plans and fills the allocator's cache.
  repeater.seconds_per_call(workload.tuned, 1);
  repeater.seconds_per_call(workload.reference, 1);
  int calls = 1;
  if (!device.is_cpu()) {
    const double longer = std::max(repeater.seconds_per_call(workload.tuned, 2),
                                   repeater.seconds_per_call(workload.reference, 2));
    calls = static_cast<int>(std::ceil(kGpuRoundSeconds / longer));
  }

  std::vector<double> tuned, reference;
  for (int round = 0; round < rounds; ++round) {
    tuned.push_back(repeater.seconds_per_call(workload.tuned, calls));
    reference.push_back(repeater.seconds_per_call(workload.reference, calls));
  }
  std::ranges::sort(reference);
  return {.tuned = std::ranges::min(tuned),
          .reference = reference.front(),
          .typical_reference = reference[reference.size() / 2]};
}

}  // namespace fairtrain::tuning
