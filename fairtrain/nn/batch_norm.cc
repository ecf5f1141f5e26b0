#include "fairtrain/nn/batch_norm.h"

#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/native_batch_norm.h>

namespace fairtrain::nn {
namespace {

constexpr double kMomentum = 0.1;

/// Steps of r = 0.9 r + 0.1 s over microbatches 0, 1, ... give (r + sum of w s) / (1 + sum of w),
/// with this w for each. That is a sum, so ranks can add it up in any order.
double weight_of_microbatch(int64_t place) {
  constexpr int64_t kLastDistinct = 5000;  // Beyond it a weight could overflow.
  return kMomentum * std::pow(1 - kMomentum, -1 - std::min(place, kLastDistinct));
}

/// A pass reports its weighted statistics, and then the weight.
BufferRule running_average(int64_t channels) {
  return {channels + 1, [channels](const at::Tensor& value, const at::Tensor& sums) {
            return sums.narrow(0, 0, channels).add(value).div_(sums.narrow(0, channels, 1).add(1));
          }};
}

}  // namespace

BatchNorm::BatchNorm(const Scope& scope, int64_t channels)
    : gain_(scope.add("weight", {channels}, Init::constant(1))),
      shift_(scope.add("bias", {channels}, Init::constant(0))),
      mean_(scope.buffer("running_mean", {channels}, at::kFloat, Init::constant(0),
                         running_average(channels))),
      variance_(scope.buffer("running_var", {channels}, at::kFloat, Init::constant(1),
                             running_average(channels))),
      batches_(scope.buffer("num_batches_tracked", {}, at::kLong, Init::constant(0),
                            {1, [](const at::Tensor& value,
                                   const at::Tensor& sums) { return sums.squeeze().add(value); }})),
      learns_(!scope.trained_weights().empty()) {}

at::Tensor BatchNorm::in_training(const at::Tensor& x, int64_t place) const {
  // With weights in fp32, the statistics are in fp32 on every device.
  const auto [y, mean, inverse_deviation] =
      at::native_batch_norm(x, gain_.to(at::kFloat), shift_.to(at::kFloat), {}, {},
                            /*training=*/true, kMomentum, ops::kNormEpsilon);
  const double count = static_cast<double>(x.numel()) / static_cast<double>(x.size(1));
  const double weight = weight_of_microbatch(place), unbiased = count / std::max(count - 1, 1.0);
  const at::Tensor variance =
      inverse_deviation.detach().to(at::kDouble).pow(-2).sub_(ops::kNormEpsilon).clamp_min_(0);
  mean_.report(at::constant_pad_nd(mean.detach().to(at::kDouble).mul(weight), {0, 1}, weight));
  variance_.report(at::constant_pad_nd(variance.mul_(weight * unbiased), {0, 1}, weight));
  batches_.report(variance.new_ones({1}));
  return y;
}

at::Tensor BatchNorm::over_parts(const at::Tensor& x, const std::vector<int64_t>& rows,
                                 const std::vector<int64_t>& places, bool training) const {
  if (!training || !learns_) {
    const auto [scale, shift] = folded_into(x.new_ones({x.size(1)}));
    return shift.addcmul(x, scale);
  }
  std::vector<at::Tensor> parts = x.split_with_sizes(rows);
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = in_training(parts[i], places.at(i));
  return at::cat(parts);
}

ops::Affine BatchNorm::folded_into(const at::Tensor& weight) const {
  const at::Tensor scale = variance_.value().add(ops::kNormEpsilon).rsqrt().mul(gain_);
  std::vector<int64_t> by_output(weight.dim(), 1);
  by_output.front() = -1;
  return {weight.mul(scale.view(by_output)).to(weight.scalar_type()),
          shift_.sub(mean_.value().mul(scale)).to(weight.scalar_type())};
}

}  // namespace fairtrain::nn
