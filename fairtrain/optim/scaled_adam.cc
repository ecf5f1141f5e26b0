#include "fairtrain/optim/scaled_adam.h"

#include <algorithm>
#include <cmath>

#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>

#include "fairtrain/core/upload.h"

namespace fairtrain::optim {
namespace {

constexpr double kMomentum = 0.9;
constexpr double kSquareDecay = 0.98;
constexpr double kScaledEpsilon = 1e-8;
/// The share of the rate with which scalars and sizes learn.
constexpr double kScalarRate = 0.1;
constexpr double kSmallestSize = 1e-5;
constexpr double kLargestSize = 3;
constexpr float kLargestScalar = 10;

const double kSizeDecay = std::pow(kSquareDecay, ScaledAdam::kSizePeriod);

OptimizerBuilder declare_scaled_adam(const config::Reader& reader) {
  config::Section section = reader.section("optimizer");
  return {.slots_per_element = 2,
          .working_bytes =
              [](const OptimizerContext& context) {
                const int64_t copies = context.parameters.runtime().dtype == at::kFloat ? 1 : 2;
                return copies * context.share.size() * int64_t{sizeof(float)};
              },
          .build =
              [options = ScaledAdamOptions::declare(section)](const OptimizerContext& context) {
                return std::make_unique<ScaledAdam>(options, context);
              }};
}

}  // namespace

/// Each tensor has a value for every entry. Entries that began to train at different updates are at
/// different steps.
struct ScaledAdam::Plan {
  int64_t t = 0;  ///< The largest number of earlier steps of any entry.
  bool any_starts = false;
  bool any_resizes = false;
  at::Tensor starts;      ///< Whether this is the entry's first step.
  at::Tensor resizes;     ///< Whether its size changes in this step.
  at::Tensor phase;       ///< Its earlier steps, modulo kSizePeriod.
  at::Tensor correction;  ///< Undoes the bias of the root mean square of the gradient.
  at::Tensor rate;        ///< 0 if it does not train.
  at::Tensor size_rate;
};

ScaledAdamOptions ScaledAdamOptions::declare(config::Section& optimizer) {
  return {
      optimizer.option("clipping_scale", 2.0,
                       "Clip gradients at this multiple of their recent median norm; 0 never does.",
                       config::at_least(0))};
}

ScaledAdam::ScaledAdam(const ScaledAdamOptions& options, const OptimizerContext& context)
    : Optimizer(context.parameters), options_(options), context_(context) {
  const Parameters& parameters = context.parameters;
  const at::TensorOptions floats = parameters.master().options();
  if (context.share.size() > 0) segments_.emplace(parameters, context.share);

  std::vector<float> elements, limits;
  for (const Parameters::Entry& entry : parameters.entries()) {
    elements.push_back(static_cast<float>(c10::multiply_integers(entry.shape)));
    limits.push_back(elements.back() == 1 ? kLargestScalar : INFINITY);
  }
  elements_ = upload(elements, floats.device());
  limits_ = upload(limits, floats.device());
  is_scalar_ = elements_.eq(1);

  const int64_t entries = std::ssize(elements);
  momentum_ = at::zeros({context.share.size()}, floats);
  mean_square_ = at::zeros({context.share.size()}, floats);
  sizes_ = at::zeros({entries}, floats);
  size_gradients_ = at::zeros({entries, kSizePeriod}, floats);
  size_mean_square_ = at::zeros({entries}, floats);
  norms_ = at::zeros({kNormsKept}, floats);
  threshold_ = at::zeros({}, floats);
}

std::vector<Optimizer::Slot> ScaledAdam::slots() {
  using enum Slot::Layout;
  return {{"delta", kPerElement, momentum_},
          {"exp_avg_sq", kPerElement, mean_square_},
          {"param_rms", kPerEntry, sizes_},
          {"scale_grads", kPerEntry, size_gradients_},
          {"scale_exp_avg_sq", kPerEntry, size_mean_square_},
          {"model_norms", kGlobal, norms_},
          {"model_norm_threshold", kGlobal, threshold_}};
}

ScaledAdam::Plan ScaledAdam::plan_step(double rate) {
  const Parameters& parameters = context_.parameters;
  std::vector<int64_t> earlier(steps().size(), -1);
  for (const size_t leaf : parameters.training()) earlier[leaf] = steps()[leaf]++;

  Plan plan;
  std::vector<float> table;
  for (const Parameters::Entry& entry : parameters.entries()) {
    const int64_t t = entry.optimized() ? earlier[entry.index] : -1;
    const double own_rate = t < 0 ? 0 : rate * parameters.leaves()[entry.index].group.rate_scale;
    const bool resizes = t % kSizePeriod == kSizePeriod - 1 && entry.extent.size() > 1;
    const double filled = 1 - std::pow(kSquareDecay, std::max<int64_t>(t, 0) + 1);
    const int64_t resizings = (t + 1) / kSizePeriod;
    for (const double value :
         {t == 0 ? 1.0 : 0.0, resizes ? 1.0 : 0.0, static_cast<double>(t % kSizePeriod),
          filled < 0.99 ? 1 / std::sqrt(filled) : 1, own_rate,
          kScalarRate * own_rate * std::sqrt(1 - std::pow(kSizeDecay, resizings))}) {
      table.push_back(static_cast<float>(value));
    }
    plan.t = std::max(plan.t, t);
    plan.any_starts = plan.any_starts || t == 0;
    plan.any_resizes = plan.any_resizes || resizes;
  }
  const std::vector<at::Tensor> columns =
      upload(table, sizes_.device()).view({sizes_.size(0), -1}).unbind(1);
  plan.starts = columns[0].gt(0);
  plan.resizes = columns[1].gt(0);
  plan.phase = columns[2];
  plan.correction = columns[3];
  plan.rate = columns[4];
  plan.size_rate = columns[5];
  return plan;
}

void ScaledAdam::measure_sizes(const at::Tensor& wanted) {
  const at::Tensor weights = segments_->rows(context_.share.of(context_.parameters.master()));
  sizes_.copy_(
      at::where(wanted, segments_->sums_of_squares(weights).div(elements_).sqrt(), sizes_));
}

at::Tensor ScaledAdam::clipping(const at::Tensor& squares, int64_t t) {
  constexpr int64_t kFirstThreshold = 10;
  if (t == 0 || options_.clipping_scale == 0) return {};
  const at::Tensor total =
      squares.mul(sizes_.masked_fill(is_scalar_, kScalarRate).square()).sum(0, /*keepdim=*/true);
  context_.sum_over_shares(total);
  const at::Tensor norm = total[0].sqrt();
  norms_[t % kNormsKept].copy_(norm);

  // The first thresholds come from few norms, and are twice as loose.
  const bool early = t == kFirstThreshold || t == 2 * kFirstThreshold || t == 4 * kFirstThreshold;
  if (early || t % kNormsKept == 0) {
    const int64_t known = std::min(t, kNormsKept);
    const at::Tensor median = std::get<0>(norms_.sort())[kNormsKept - known + known / 4 * 2];
    threshold_.copy_(median.mul(options_.clipping_scale * (early ? 2 : 1)));
  }
  if (t < kFirstThreshold) return {};
  // The threshold is still 0 if clipping was off earlier in the run.
  return threshold_.div(norm.add(1e-20)).clamp_max(1).masked_fill(threshold_.eq(0), 1);
}

at::Tensor ScaledAdam::size_steps(const Plan& plan) {
  const at::Tensor next = size_mean_square_.lerp(size_gradients_.square().mean(1), 1 - kSizeDecay);
  size_mean_square_.copy_(at::where(plan.resizes, next, size_mean_square_));
  return size_gradients_.sum(1)
      .mul(plan.size_rate.neg())
      .div(next.sqrt().add(kScaledEpsilon))
      .masked_fill(sizes_.lt(kSmallestSize), 0)
      .clamp(-0.1, 0.1)
      .minimum(sizes_.neg().add(kLargestSize).div(sizes_))
      .masked_fill(plan.resizes.logical_not(), 0);
}

void ScaledAdam::step(double factor, double rate) {
  const Plan plan = plan_step(rate);
  if (!segments_) {
    clipping(sizes_.new_zeros(sizes_.sizes()), plan.t);  // The other ranks wait for its sum.
    return;
  }
  const EntrySegments& segments = *segments_;
  Parameters& parameters = context_.parameters;
  const at::Tensor weights = segments.rows(context_.share.of(parameters.master()));
  const at::Tensor gradients =
      segments.rows(context_.share.of(parameters.gradients())).to(at::kFloat).mul_(factor);
  if (plan.any_starts) measure_sizes(plan.starts);
  if (const at::Tensor clip = clipping(segments.sums_of_squares(gradients), plan.t); clip.defined())
    gradients.mul_(clip);

  const at::Tensor due = plan.phase.unsqueeze(1).eq(at::arange(kSizePeriod, sizes_.options()));
  size_gradients_.copy_(
      at::where(due, segments.sums(weights.mul(gradients)).unsqueeze(1), size_gradients_));
  if (plan.any_resizes) measure_sizes(plan.resizes);

  const at::Tensor mean_square = segments.rows(mean_square_), momentum = segments.rows(momentum_);
  mean_square.mul_(kSquareDecay).addcmul_(gradients, gradients, 1 - kSquareDecay);
  gradients.div_(mean_square.sqrt().mul_(segments.spread(plan.correction)).add_(kScaledEpsilon));
  const at::Tensor stride =
      sizes_.clamp_min(kSmallestSize).masked_fill(is_scalar_, kScalarRate).mul(plan.rate);
  momentum.mul_(kMomentum).addcmul_(gradients, segments.spread(stride), kMomentum - 1);
  if (plan.any_resizes)
    momentum.addcmul_(weights, segments.spread(size_steps(plan)), 1 - kMomentum);

  const at::Tensor limits = segments.spread(limits_);
  weights.add_(momentum).clamp_(limits.neg(), limits);
  parameters.refresh(context_.share);
}

void register_scaled_adam(Catalog& catalog) {
  catalog.optimizers.add(
      {"scaled_adam", "icefall's ScaledAdam, which moves each tensor in proportion to its size.",
       declare_scaled_adam});
}

}  // namespace fairtrain::optim
