#pragma once

#include <cstdint>

#include "fairtrain/core/kernels.h"
#include "fairtrain/ops/affine.h"

namespace fairtrain::ops {

/// gelu(layer_norm(x + bias)), on [rows, channels]: what follows each convolution of a Large-style
/// front end. `bias` may be undefined. Overwrites `x` where no gradient is wanted. The tuned form
/// is one pass each way, and keeps only `x`.
at::Tensor norm_gelu(const at::Tensor& x, const at::Tensor& bias, const Affine& norm,
                     Kernels kernels);

bool can_fuse_norm_gelu(int64_t channels);

namespace fused {
at::Tensor norm_gelu(const at::Tensor& x, const at::Tensor& bias, const Affine& norm);
}  // namespace fused

}  // namespace fairtrain::ops
