#pragma once

#include "fairtrain/ops/affine.h"

namespace fairtrain::ops {

/// Matrix products. They are LibTorch's, except for large ones in fp32 on AMD's processors with
/// AVX-512. LibTorch's library leaves those instructions unused there, and Eigen is twice as fast.

/// result = a b, or with `adds` result += a b. `result` is contiguous. No gradient is recorded.
void multiply_into(at::Tensor result, const at::Tensor& a, const at::Tensor& b, bool adds);

/// at::linear() on [rows, inputs], with its gradients.
at::Tensor plain_linear(const at::Tensor& x, const Affine& weights);

}  // namespace fairtrain::ops
