#pragma once

#include <algorithm>

#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>

namespace fairtrain::ops {

inline constexpr double kNormEpsilon = 1e-5;

/// The weights of a linear layer, a convolution or a norm. A norm's `weight` is its gain.
struct Affine {
  at::Tensor weight;
  at::Tensor bias;
};

/// Whether autograd would record an op on these tensors, of which some may be undefined.
inline bool wants_gradient(at::TensorList tensors) {
  return at::GradMode::is_enabled() && std::ranges::any_of(tensors, [](const at::Tensor& x) {
           return x.defined() && x.requires_grad();
         });
}

/// x + bias, where `bias` may be undefined. Overwrites `x` where no gradient is wanted.
inline at::Tensor add_bias(const at::Tensor& x, const at::Tensor& bias) {
  if (!bias.defined()) return x;
  return wants_gradient({x, bias}) ? x.add(bias) : x.add_(bias);
}

}  // namespace fairtrain::ops
