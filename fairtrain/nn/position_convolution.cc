#include "fairtrain/nn/position_convolution.h"

#include <algorithm>
#include <cmath>

#include <ATen/ops/layer_norm.h>
#include <fmt/format.h>

#include "fairtrain/ops/bias_gelu.h"
#include "fairtrain/ops/centred_convolution.h"

namespace fairtrain::nn {

PositionConvolution::PositionConvolution(const Scope& scope, int64_t width, const Shape& shape) {
  const int64_t kernel =
      shape.depth > 1 ? std::max<int64_t>(shape.kernel / shape.depth, 3) : shape.kernel;
  const int64_t per_group = width / shape.groups;
  const double deviation = std::sqrt(4.0 / static_cast<double>(kernel * width));
  if (shape.batch_norm) batch_norm_.emplace(scope.child("0"), width);
  const bool weight_norm = shape.depth == 1 && !shape.batch_norm;
  for (int64_t i = 0; i < shape.depth; ++i) {
    const Scope own = scope.child(shape.depth > 1    ? fmt::format("{}.0", i)
                                  : shape.batch_norm ? "1"
                                                     : "0");
    const at::Tensor bias = own.add("bias", {width}, Init::constant(0));
    if (weight_norm) {
      // The norm that the direction is expected to have at each tap.
      magnitude_ = own.add("weight_g", {1, 1, kernel},
                           Init::constant(deviation * std::sqrt(width * per_group)));
    }
    convolutions_.push_back({own.add(weight_norm ? "weight_v" : "weight",
                                     {width, per_group, kernel}, Init::normal(deviation)),
                             bias});
  }
}

at::Tensor PositionConvolution::weight_in_effect(const at::Tensor& stored, const Step& step) const {
  if (!magnitude_.defined()) return stored;
  return step.derived.get(stored, [&] {
    const at::Tensor direction = stored.to(at::kFloat);
    const at::Tensor inverse_norm =
        direction.square().sum(at::IntArrayRef{0, 1}, /*keepdim=*/true).rsqrt();
    return direction.mul(inverse_norm.mul(magnitude_)).to(stored.scalar_type());
  });
}

at::Tensor PositionConvolution::operator()(const Packed& frames, const Layout& layout,
                                           const Step& step) const {
  at::Tensor x = frames.values;
  if (batch_norm_)
    x = batch_norm_->over_parts(x, layout.noise().rows(), layout.places(), step.training);
  for (const auto& [stored, bias] : convolutions_) {
    const at::Tensor weight = weight_in_effect(stored, step);
    x = ops::centred_convolution({x, frames.lengths}, {weight, {}},
                                 ops::best_fold(x.size(0), weight), step.derived);
    x = convolutions_.size() == 1 ? ops::bias_gelu(x, bias, {}, step.kernels)
                                  : ops::gelu(at::layer_norm(x.add(bias), bias.sizes()));
  }
  return x;
}

int64_t PositionConvolution::activation_bytes(int64_t rows) const {
  const auto& [weight, bias] = convolutions_.front();
  const int64_t banded_gradient = ops::best_fold(rows, bias) * weight.numel();
  return derived_bytes(rows) +
         (banded_gradient + 4 * std::ssize(convolutions_) * rows * bias.numel()) *
             bias.element_size();
}

int64_t PositionConvolution::derived_bytes(int64_t rows) const {
  // The banded weights, and the fp32 steps of a weight norm.
  const auto& [weight, bias] = convolutions_.front();
  const int64_t of_norm = magnitude_.defined() ? 3 * int64_t{sizeof(float)} : 0;
  return (std::ssize(convolutions_) * ops::best_fold(rows, bias) * bias.element_size() + of_norm) *
         weight.numel();
}

}  // namespace fairtrain::nn
