#include "fairtrain/nn/layers.h"

#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/silu.h>

#include "fairtrain/ops/bias_gelu.h"
#include "fairtrain/ops/residual_norm.h"

namespace fairtrain::nn {

Linear Linear::make(const Scope& scope, int64_t inputs, int64_t outputs, const Init& weight_init,
                    const std::optional<Init>& bias_init) {
  Linear layer{.weight = scope.add("weight", {outputs, inputs}, weight_init),
               .bias = bias_init ? scope.add("bias", {outputs}, *bias_init) : at::Tensor()};
  layer.allow_update(scope, inputs, outputs);
  return layer;
}

void Linear::allow_update(const Scope& scope, int64_t inputs, int64_t outputs, int64_t first) {
  if (auto update = scope.add_low_rank(inputs, outputs))
    updates.emplace_back(first, std::move(*update));
}

ops::LinearWeights Linear::factored() const {
  // A convolution of one tap is a linear layer too.
  ops::LinearWeights weights(weight.dim() == 3 ? weight.squeeze(2) : weight, bias);
  if (updates.empty()) return weights;
  std::vector<at::Tensor> downs, ups;
  for (const auto& [first, update] : updates) {
    downs.push_back(update.down);
    ups.push_back(at::constant_pad_nd(update.up.mul(update.scale),
                                      {0, 0, first, weight.size(0) - first - update.up.size(0)}));
  }
  weights.down = at::cat(downs);
  weights.up = at::cat(ups, 1);
  return weights;
}

ops::Affine Linear::affine() const {
  if (updates.empty()) return {weight, bias};
  const ops::LinearWeights parts = factored();
  return {weight.addmm(parts.up, parts.down), bias};
}

Linear Linear::plain(const Scope& scope, int64_t inputs, int64_t outputs) {
  return make(scope, inputs, outputs, fan_in_uniform(inputs), fan_in_uniform(inputs));
}

at::Tensor Linear::operator()(const at::Tensor& x) const {
  const ops::Affine weights = affine();
  return at::linear(x, weights.weight, weights.bias);
}

LayerNorm LayerNorm::make(const Scope& scope, int64_t channels) {
  return {.gain = scope.add("weight", {channels}, Init::constant(1)),
          .shift = scope.add("bias", {channels}, Init::constant(0))};
}

at::Tensor LayerNorm::operator()(const at::Tensor& x) const { return ops::layer_norm(x, affine()); }

at::Tensor activate(at::Tensor x, Activation activation) {
  switch (activation) {
    case Activation::kGelu:
      return ops::gelu(std::move(x));
    case Activation::kGeluTanh:
      return at::gelu(x, "tanh");
    case Activation::kRelu:
      return x.relu();
    case Activation::kTanh:
      return x.tanh();
    case Activation::kSwish:
      return at::silu(x);
    case Activation::kLinear:
      break;
  }
  return x;
}

at::Tensor dropout(const at::Tensor& x, double probability, const ops::Noise& noise,
                   const Step& step) {
  return step.training ? ops::dropout(x, {probability, noise}) : x;
}

Init fan_in_uniform(int64_t inputs) {
  const double bound = 1 / std::sqrt(inputs);
  return Init::uniform(-bound, bound);
}

Init xavier_uniform(int64_t inputs, int64_t outputs) {
  const double bound = std::sqrt(6.0 / (inputs + outputs));
  return Init::uniform(-bound, bound);
}

}  // namespace fairtrain::nn
