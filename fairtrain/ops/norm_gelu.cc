#include "fairtrain/ops/norm_gelu.h"

#include "fairtrain/kernels/norm_gelu.h"
#include "fairtrain/ops/bias_gelu.h"
#include "fairtrain/ops/residual_norm.h"

namespace fairtrain::ops {

bool can_fuse_norm_gelu(int64_t channels) {
  return channels % kernels::kPack == 0 && channels <= kernels::kWidestConvolution;
}

at::Tensor norm_gelu(const at::Tensor& x, const at::Tensor& bias, const Affine& norm,
                     Kernels kernels) {
  if (kernels.has(TunedOp::kNormGelu) && can_fuse_norm_gelu(x.size(1))) {
    return fused::norm_gelu(x, bias, norm);
  }
  return ops::gelu(layer_norm(add_bias(x, bias), norm));
}

}  // namespace fairtrain::ops
