#pragma once

#include <cstdint>

#include "fairtrain/core/kernels.h"
#include "fairtrain/ops/affine.h"

/// A linear layer on [rows, inputs], whose bias may be undefined. The tuned form uses the same
/// products as the reference, but adds the gradients to those that the weights already have.
namespace fairtrain::ops {

/// A linear layer's weights, to which `up * down` may be added. Two thin products apply that, so
/// the sum and its gradient never exist.
struct LinearWeights : Affine {
  LinearWeights(Affine plain) : Affine(std::move(plain)) {}
  LinearWeights(at::Tensor matrix, at::Tensor added)
      : Affine{std::move(matrix), std::move(added)} {}

  at::Tensor down;  ///< [rank, inputs], or undefined.
  at::Tensor up;    ///< [outputs, rank]
};

at::Tensor linear(const at::Tensor& x, const LinearWeights& weights, Kernels kernels);

/// The first layer of a residual block.
struct Branch {
  at::Tensor output;
  /// The layer's input, passed through. If the residual sum uses this tensor, the tuned backward
  /// pass adds the residual's gradient within its matrix product, which saves a kernel.
  at::Tensor input;
};

/// linear(), for an input that the block's residual sum takes too.
Branch linear_branch(const at::Tensor& x, const LinearWeights& weights, Kernels kernels);

bool can_fuse_linear(int64_t outputs);

namespace fused {
/// Branch::input is undefined unless `gives_input`.
Branch linear(const at::Tensor& x, const Affine& weights, bool gives_input);
}  // namespace fused

}  // namespace fairtrain::ops
