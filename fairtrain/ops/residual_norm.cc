#include "fairtrain/ops/residual_norm.h"

#include <ATen/ops/layer_norm.h>

#include "fairtrain/kernels/residual_norm.h"

namespace fairtrain::ops {
namespace {

bool fuses_residual(const at::Tensor& x, const Dropout& dropout, Kernels kernels) {
  return kernels.has(TunedOp::kResidualNorm) &&
         can_fuse_residual_norm(x.size(1), dropout.probability);
}

}  // namespace

at::Tensor layer_norm(const at::Tensor& x, const Affine& norm) {
  return at::layer_norm(x, norm.weight.sizes(), norm.weight, norm.bias, kNormEpsilon);
}

bool can_fuse_residual_norm(int64_t width, double dropout) {
  return width % kernels::kPack == 0 && width <= kernels::kWidestNorm && can_fuse_dropout(dropout);
}

NormedSum residual_norm(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout,
                        const at::Tensor& residual, const Affine& norm, Kernels kernels) {
  if (fuses_residual(x, dropout, kernels)) {
    return fused::residual_norm(x, bias, dropout, residual, norm);
  }
  const at::Tensor sum = residual.add(ops::dropout(add_bias(x, bias), dropout));
  return {sum, layer_norm(sum, norm)};
}

at::Tensor residual_sum(const at::Tensor& x, const Dropout& dropout, const at::Tensor& residual,
                        Kernels kernels) {
  if (dropout.probability > 0 && fuses_residual(x, dropout, kernels)) {
    return fused::residual_sum(x, dropout, residual);
  }
  return residual.add(ops::dropout(x, dropout));
}

}  // namespace fairtrain::ops
