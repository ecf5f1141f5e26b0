#pragma once

#include "fairtrain/ops/affine.h"

namespace fairtrain::ops {

/// Matrix products. They are LibTorch's, except for large ones in fp32 on AMD's processors, for
/// which its library is not tuned. With AVX-512, Eigen is twice as fast. With AVX2, our own loop is
/// a fifth faster.

/// result = a b, or with `adds` result += a b. All three may have one leading batch dimension. Each
/// row of `result` is contiguous. No gradient is recorded.
void multiply_into(const at::Tensor& result, const at::Tensor& a, const at::Tensor& b, bool adds);

/// at::linear() on [rows, inputs], with its gradients.
at::Tensor plain_linear(const at::Tensor& x, const Affine& weights);

}  // namespace fairtrain::ops
