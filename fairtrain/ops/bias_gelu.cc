#include "fairtrain/ops/bias_gelu.h"

#include <ATen/ops/gelu.h>

#include "fairtrain/kernels/parts.h"

namespace fairtrain::ops {

at::Tensor gelu(at::Tensor x) { return x.requires_grad() ? at::gelu(x) : at::gelu_(x); }

bool can_fuse_bias_gelu(int64_t width, double dropout) {
  return width % kernels::kPack == 0 && can_fuse_dropout(dropout);
}

at::Tensor bias_gelu(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout,
                     Kernels kernels) {
  if (kernels.has(TunedOp::kBiasGelu) && can_fuse_bias_gelu(x.size(1), dropout.probability)) {
    return fused::bias_gelu(x, bias, dropout);
  }
  return ops::dropout(ops::gelu(add_bias(x, bias)), dropout);
}

}  // namespace fairtrain::ops
