#include "fairtrain/models/zipformer/gradient_editors.h"

#include <cmath>
#include <functional>

#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/where.h>
#include <torch/csrc/autograd/functions/utils.h>

#include "fairtrain/core/autograd_node.h"
#include "fairtrain/ops/affine.h"

namespace fairtrain::zipformer {
namespace {

using Edit = std::function<at::Tensor(const at::Tensor& gradient)>;

struct EditBackward : torch::autograd::Node {
  Edit edit;

  torch::autograd::variable_list apply(torch::autograd::variable_list&& gradients) override {
    if (gradients[0].defined()) gradients[0] = edit(gradients[0]).to(gradients[0].scalar_type());
    return std::move(gradients);
  }
  void release_variables() override { edit = nullptr; }
};

at::Tensor edited(const at::Tensor& x, Edit edit) {
  if (!ops::wants_gradient({x})) return x;
  const auto node = make_autograd_node<EditBackward>();
  node->set_next_edges(torch::autograd::collect_next_edges(x));
  node->edit = std::move(edit);
  at::Tensor same = x.detach();
  torch::autograd::set_history(same, node);
  return same;
}

constexpr double kLeastSquare = 1e-20;

/// The mean over the deviation of a normal distribution with that share above zero, roughly.
double mean_for_share(double positive) {
  return 0.8139535143 / 2 * std::log((2 * positive + 1e-10) / (2 - 2 * positive + 1e-10));
}

/// -1 below the range, 1 above it, and else 0.
at::Tensor side_of(const at::Tensor& x, double lowest, double highest) {
  return x.sub(x.clamp(lowest, highest)).sign();
}

at::Tensor balance(const at::Tensor& x, const at::Tensor& gradient, const BalancerLimits& limits) {
  constexpr double kStrength = 0.04, kRootOverMagnitude = 1.25331413732;
  const at::Tensor rows = x.reshape({-1, x.size(-1)}).to(at::kFloat);
  const at::Tensor mean = rows.mean(0).to(at::kDouble),
                   square = rows.square().mean(0).to(at::kDouble).clamp_min(kLeastSquare);
  const at::Tensor variance = square.sub(mean.square()).clamp_min(kLeastSquare),
                   deviation = variance.sqrt(), ratio = mean.div(deviation);
  const at::Tensor by_mean =
      side_of(ratio, mean_for_share(limits.min_positive), mean_for_share(limits.max_positive));
  const at::Tensor by_size = side_of(square.sqrt(), kRootOverMagnitude * limits.min_abs,
                                     kRootOverMagnitude * limits.max_abs)
                                 .div(square);

  // The push is a straight line in x, so its root mean square follows from the moments.
  const at::Tensor at_mean = by_mean.div(deviation).addcmul(by_size, mean);
  const at::Tensor slope = by_size.sub(by_mean.mul(ratio).div(variance));
  const at::Tensor root =
      at_mean.square().addcmul(slope.square(), variance).sqrt().clamp_min(kLeastSquare);
  const at::Tensor push = at_mean.sub(slope.mul(mean))
                              .div(root)
                              .to(at::kFloat)
                              .addcmul(rows, slope.div(root).to(at::kFloat));
  return gradient.addcmul(gradient.abs(), push.view(x.sizes()), kStrength);
}

at::Tensor whiten(const at::Tensor& x, const at::Tensor& gradient, int64_t groups, double limit,
                  double scale) {
  const int64_t channels = x.size(-1);
  const at::Tensor rows = x.reshape({-1, groups, channels / groups}).to(at::kFloat);
  const at::Tensor centred = rows.sub(rows.mean(0)).transpose(0, 1);
  const at::Tensor sums = centred.transpose(1, 2).bmm(centred);
  const at::Tensor scatter = sums.div(sums.diagonal(0, 1, 2).mean().clamp_min(kLeastSquare));
  const at::Tensor metric = scatter.square().sum().div(channels);
  // Reading the metric would stall a GPU, so there the change is computed and multiplied by zero.
  if (x.is_cpu() && metric.item<double>() < limit) return gradient;

  const at::Tensor direction =
      centred.bmm(scatter.sub(at::eye(channels / groups, scatter.options()).mul(metric)))
          .transpose(0, 1);
  const auto norm = [](const at::Tensor& values) {
    return at::linalg_vector_norm(values, 2, {}, /*keepdim=*/false, at::kFloat);
  };
  const at::Tensor factor =
      norm(gradient).div(norm(direction).add(kLeastSquare)).masked_fill(metric.lt(limit), 0);
  return gradient.addcmul(direction.reshape(x.sizes()), factor, scale);
}

}  // namespace

at::Tensor balanced(const at::Tensor& x, const BalancerLimits& limits) {
  return edited(x, [values = x.detach(), limits](const at::Tensor& gradient) {
    return balance(values, gradient, limits);
  });
}

at::Tensor whitened(const at::Tensor& x, int64_t groups, double limit, double scale) {
  return edited(x, [=, values = x.detach()](const at::Tensor& gradient) {
    return whiten(values, gradient, groups, limit, scale);
  });
}

at::Tensor kept_within(const at::Tensor& weight, double lowest, double highest) {
  return edited(weight, [=, values = weight.detach()](const at::Tensor& gradient) {
    // A step goes against the gradient.
    return at::where(side_of(values, lowest, highest).mul(gradient).lt(0), gradient.neg(),
                     gradient);
  });
}

at::Tensor with_score_penalty(const at::Tensor& scores) {
  return edited(scores, [values = scores.detach()](const at::Tensor& gradient) {
    constexpr double kLargestScore = 25, kPenalty = 1e-4;
    return gradient.add(side_of(values, -kLargestScore, kLargestScore), kPenalty);
  });
}

at::Tensor with_gradient_times(const at::Tensor& x, double factor) {
  return edited(x, [factor](const at::Tensor& gradient) { return gradient.mul(factor); });
}

}  // namespace fairtrain::zipformer
