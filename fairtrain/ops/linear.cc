#include "fairtrain/ops/linear.h"

#include "fairtrain/kernels/parts.h"
#include "fairtrain/ops/product.h"

namespace fairtrain::ops {
namespace {

bool fuses_linear(const Affine& weights, Kernels kernels) {
  return kernels.has(TunedOp::kLinear) && can_fuse_linear(weights.weight.size(0));
}

}  // namespace

bool can_fuse_linear(int64_t outputs) { return outputs % kernels::kPack == 0; }

at::Tensor linear(const at::Tensor& x, const Affine& weights, Kernels kernels) {
  if (fuses_linear(weights, kernels)) return fused::linear(x, weights, false).output;
  return plain_linear(x, weights);
}

Branch linear_branch(const at::Tensor& x, const Affine& weights, Kernels kernels) {
  if (fuses_linear(weights, kernels)) return fused::linear(x, weights, /*gives_input=*/true);
  return {plain_linear(x, weights), x};
}

}  // namespace fairtrain::ops
