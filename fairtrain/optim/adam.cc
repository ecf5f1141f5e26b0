#include "fairtrain/optim/adam.h"

#include <algorithm>
#include <cmath>

#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

#include "fairtrain/kernels/adam.h"
#include "fairtrain/kernels/call.h"

namespace fairtrain::optim {
namespace {

/// LibTorch's kernel takes fp32 gradients, so 16-bit ones are widened this many at a time.
constexpr int64_t kWidenedAtOnce = 1 << 24;

}  // namespace

AdamOptions AdamOptions::declare(config::Section& optimizer) {
  auto betas = optimizer.option<std::vector<double>>(
      "adam_betas", {0.9, 0.999}, "The decay of the gradient's mean, and of its mean square.",
      config::in_range(0, 1));
  optimizer.require(betas.size() == 2 && std::ranges::max(betas) < 1, "adam_betas",
                    "optimizer.adam_betas must be two numbers below 1", "write it like [0.9,0.98]");
  betas.resize(2);
  return {
      .beta1 = betas[0],
      .beta2 = betas[1],
      .epsilon = optimizer.option("adam_eps", 1e-8, "Added to the root of the mean square.",
                                  config::at_least(1e-30)),
      .weight_decay = optimizer.option("weight_decay", 0.0,
                                       "Decay of every trained weight, times the learning rate.",
                                       config::at_least(0)),
  };
}

Adam::Adam(const AdamOptions& options, Parameters& parameters, Extent share, Kernels kernels)
    : options_(options),
      parameters_(parameters),
      share_(share),
      kernels_(kernels),
      state_{.mean = at::zeros({share.size()}, parameters.master().options()),
             .mean_square = at::zeros({share.size()}, parameters.master().options()),
             .steps = std::vector<int64_t>(parameters.leaves().size())} {}

int64_t Adam::bytes(Extent share, at::ScalarType gradient_type, Kernels kernels) {
  const bool widens = gradient_type != at::kFloat && !kernels.has(TunedOp::kAdam);
  const int64_t widened = widens ? std::min(share.size(), kWidenedAtOnce) : 0;
  return (2 * share.size() + widened) * int64_t{sizeof(float)};
}

void Adam::step(double factor, double rate) {
  const auto step_run = [&](Extent run, int64_t steps) {
    const Extent extent = run.within(share_);
    if (extent.size() == 0) return;
    if (kernels_.has(TunedOp::kAdam)) {
      step_fused(extent, steps, factor, rate);
    } else {
      step_reference(extent, steps, factor, rate);
    }
  };
  // Neighbouring leaves with the same count of steps go as one run; usually that is all of them.
  Extent run;
  int64_t run_steps = 0;
  for (const size_t leaf : parameters_.training()) {
    const Extent extent = parameters_.leaves()[leaf].extent;
    const int64_t steps = ++state_.steps[leaf];
    if (extent.begin != run.end || steps != run_steps) {
      step_run(run, run_steps);
      run.begin = extent.begin;
      run_steps = steps;
    }
    run.end = extent.end;
  }
  step_run(run, run_steps);
}

void Adam::step_fused(Extent extent, int64_t steps, double factor, double rate) {
  const Extent in_share{extent.begin - share_.begin, extent.end - share_.begin};
  const double step_size =
      rate * std::sqrt(1 - std::pow(options_.beta2, steps)) / (1 - std::pow(options_.beta1, steps));
  const Runtime& runtime = parameters_.runtime();
  kernels::with_element_type(runtime.dtype, [&]<class T> {
    kernels::Call call("fairtrain::adam");
    const kernels::AdamStep<T> kernel{
        .gradients = call.elements<T>(extent.of(parameters_.gradients())),
        .master = call.elements<float>(extent.of(parameters_.master())),
        .weights = runtime.dtype == at::kFloat ? nullptr
                                               : call.elements<T>(extent.of(parameters_.weights())),
        .mean = call.elements<float>(in_share.of(state_.mean)),
        .mean_square = call.elements<float>(in_share.of(state_.mean_square)),
        .size = extent.size(),
        .factor = static_cast<float>(factor),
        .mean_share = static_cast<float>(1 - options_.beta1),
        .square_share = static_cast<float>(1 - options_.beta2),
        .epsilon = static_cast<float>(options_.epsilon),
        .step_size = static_cast<float>(step_size),
        .decay = static_cast<float>(rate * options_.weight_decay)};
    call.run(kernel);
  });
}

void Adam::step_reference(Extent extent, int64_t steps, double factor, double rate) {
  const at::Tensor divisor = at::full({}, 1 / factor, state_.mean.options());
  const at::Tensor& gradients = parameters_.gradients();
  const int64_t at_once = gradients.scalar_type() == at::kFloat ? extent.size() : kWidenedAtOnce;
  const at::Tensor count = at::full({}, steps, divisor.options());
  // AdamW divides the root by this before adding epsilon, so dividing epsilon too gives fairseq's.
  const double correction = std::sqrt(1 - std::pow(options_.beta2, steps));
  for (int64_t begin = extent.begin; begin < extent.end; begin += at_once) {
    const Extent part{begin, std::min(begin + at_once, extent.end)};
    const Extent in_share{part.begin - share_.begin, part.end - share_.begin};
    at::_fused_adamw_({part.of(parameters_.master())}, {part.of(gradients).to(at::kFloat)},
                      {in_share.of(state_.mean)}, {in_share.of(state_.mean_square)}, {}, {count},
                      rate, options_.beta1, options_.beta2, options_.weight_decay,
                      options_.epsilon / correction, /*amsgrad=*/false, /*maximize=*/false,
                      divisor);
    parameters_.refresh(part);
  }
}

}  // namespace fairtrain::optim
