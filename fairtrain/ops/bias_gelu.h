#pragma once

#include <cstdint>

#include "fairtrain/core/kernels.h"
#include "fairtrain/ops/affine.h"
#include "fairtrain/ops/dropout.h"

namespace fairtrain::ops {

/// dropout(gelu(x + bias)), on [rows, width]. `bias` may be undefined. Overwrites `x` where no
/// gradient is wanted. The tuned form is one pass each way, and keeps only `x`.
at::Tensor bias_gelu(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout,
                     Kernels kernels);

/// LibTorch's GELU. Overwrites `x` where no gradient is wanted.
at::Tensor gelu(at::Tensor x);

bool can_fuse_bias_gelu(int64_t width, double dropout);

namespace fused {
at::Tensor bias_gelu(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout);
}  // namespace fused

}  // namespace fairtrain::ops
