#pragma once

#include <cstdint>

#include "fairtrain/core/kernels.h"
#include "fairtrain/ops/affine.h"
#include "fairtrain/ops/dropout.h"

/// The end of a residual block, on [rows, width]. The tuned form is one pass each way.
namespace fairtrain::ops {

struct NormedSum {
  at::Tensor sum;
  at::Tensor normed;
};

/// residual + dropout(x + bias), and its layer norm. `bias` may be undefined. Overwrites `x` where
/// no gradient is wanted.
NormedSum residual_norm(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout,
                        const at::Tensor& residual, const Affine& norm, Kernels kernels);

/// residual + dropout(x), with the mask that residual_norm() would draw.
at::Tensor residual_sum(const at::Tensor& x, const Dropout& dropout, const at::Tensor& residual,
                        Kernels kernels);

/// LibTorch's layer norm.
at::Tensor layer_norm(const at::Tensor& x, const Affine& norm);

bool can_fuse_residual_norm(int64_t width, double dropout);

namespace fused {
NormedSum residual_norm(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout,
                        const at::Tensor& residual, const Affine& norm);
at::Tensor residual_sum(const at::Tensor& x, const Dropout& dropout, const at::Tensor& residual);
}  // namespace fused

}  // namespace fairtrain::ops
