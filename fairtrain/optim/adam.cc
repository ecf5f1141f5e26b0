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

int64_t widened_bytes(const OptimizerContext& context) {
  const bool widens =
      context.parameters.runtime().dtype != at::kFloat && !context.kernels.has(TunedOp::kAdam);
  return widens ? std::min(context.share.size(), kWidenedAtOnce) * int64_t{sizeof(float)} : 0;
}

OptimizerBuilder declare_adam(const config::Reader& reader) {
  config::Section section = reader.section("optimizer");
  return {.tuned_ops = {{TunedOp::kAdam}},
          .slots_per_element = 2,
          .working_bytes = widened_bytes,
          .build = [options = AdamOptions::declare(section)](const OptimizerContext& context) {
            return std::make_unique<Adam>(options, context);
          }};
}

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

Adam::Adam(const AdamOptions& options, const OptimizerContext& context)
    : Optimizer(context.parameters),
      options_(options),
      parameters_(context.parameters),
      share_(context.share),
      kernels_(context.kernels),
      mean_(at::zeros({share_.size()}, parameters_.master().options())),
      mean_square_(at::zeros({share_.size()}, parameters_.master().options())) {}

std::vector<Optimizer::Slot> Adam::slots() {
  return {{"exp_avg", Slot::Layout::kPerElement, mean_},
          {"exp_avg_sq", Slot::Layout::kPerElement, mean_square_}};
}

std::vector<Optimizer::Setting> Adam::settings() {
  return {{"beta1", &options_.beta1},
          {"beta2", &options_.beta2},
          {"epsilon", &options_.epsilon},
          {"weight_decay", &options_.weight_decay}};
}

void Adam::step(double factor, double rate) {
  std::vector<Run> runs;
  for (const size_t index : parameters_.training()) {
    const Parameters::Leaf& leaf = parameters_.leaves()[index];
    const Run own{leaf.extent.within(share_), ++steps()[index], leaf.group};
    if (own.extent.size() == 0) continue;
    if (!runs.empty() && runs.back().extent.end == own.extent.begin &&
        runs.back().steps == own.steps && runs.back().group == own.group) {
      runs.back().extent.end = own.extent.end;
    } else {
      runs.push_back(own);
    }
  }
  for (const Run& run : runs) {
    if (kernels_.has(TunedOp::kAdam)) {
      step_fused(run, factor, rate * run.group.rate_scale);
    } else {
      step_reference(run, factor, rate * run.group.rate_scale);
    }
  }
}

void Adam::step_fused(const Run& run, double factor, double rate) {
  const Extent extent = run.extent;
  const int64_t steps = run.steps;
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
        .mean = call.elements<float>(in_share.of(mean_)),
        .mean_square = call.elements<float>(in_share.of(mean_square_)),
        .size = extent.size(),
        .factor = static_cast<float>(factor),
        .mean_share = static_cast<float>(1 - options_.beta1),
        .square_share = static_cast<float>(1 - options_.beta2),
        .epsilon = static_cast<float>(options_.epsilon),
        .step_size = static_cast<float>(step_size),
        .decay = static_cast<float>(rate * options_.weight_decay * run.group.decay_scale)};
    call.run(kernel);
  });
}

void Adam::step_reference(const Run& run, double factor, double rate) {
  const Extent extent = run.extent;
  const int64_t steps = run.steps;
  const at::Tensor divisor = at::full({}, 1 / factor, mean_.options());
  const at::Tensor& gradients = parameters_.gradients();
  const int64_t at_once = gradients.scalar_type() == at::kFloat ? extent.size() : kWidenedAtOnce;
  const at::Tensor count = at::full({}, steps, divisor.options());
  // AdamW divides the root of the second moment by this before adding epsilon, so dividing epsilon
  // too gives fairseq's.
  const double correction = std::sqrt(1 - std::pow(options_.beta2, steps));
  for (int64_t begin = extent.begin; begin < extent.end; begin += at_once) {
    const Extent part{begin, std::min(begin + at_once, extent.end)};
    const Extent in_share{part.begin - share_.begin, part.end - share_.begin};
    at::_fused_adamw_({part.of(parameters_.master())}, {part.of(gradients).to(at::kFloat)},
                      {in_share.of(mean_)}, {in_share.of(mean_square_)}, {}, {count}, rate,
                      options_.beta1, options_.beta2, options_.weight_decay * run.group.decay_scale,
                      options_.epsilon / correction, /*amsgrad=*/false, /*maximize=*/false,
                      divisor);
    parameters_.refresh(part);
  }
}

void register_adam(Catalog& catalog) {
  catalog.optimizers.add({"adam", "fairseq's Adam, with decoupled weight decay.", declare_adam});
}

}  // namespace fairtrain::optim
