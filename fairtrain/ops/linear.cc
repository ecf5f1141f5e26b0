#include "fairtrain/ops/linear.h"

#include "fairtrain/kernels/parts.h"
#include "fairtrain/ops/product.h"

namespace fairtrain::ops {
namespace {

at::Tensor with_low_rank(const at::Tensor& y, const at::Tensor& x, const LinearWeights& weights) {
  return weights.down.defined() ? y.addmm(x.mm(weights.down.t()), weights.up.t()) : y;
}

bool fuses_linear(const Affine& weights, Kernels kernels) {
  return kernels.has(TunedOp::kLinear) && can_fuse_linear(weights.weight.size(0));
}

}  // namespace

bool can_fuse_linear(int64_t outputs) { return outputs % kernels::kPack == 0; }

at::Tensor linear(const at::Tensor& x, const LinearWeights& weights, Kernels kernels) {
  return with_low_rank(fuses_linear(weights, kernels)
                           ? fused::linear(x, weights, /*gives_input=*/false).output
                           : plain_linear(x, weights),
                       x, weights);
}

Branch linear_branch(const at::Tensor& x, const LinearWeights& weights, Kernels kernels) {
  if (!fuses_linear(weights, kernels)) return {linear(x, weights, kernels), x};
  const auto [output, input] = fused::linear(x, weights, /*gives_input=*/true);
  return {with_low_rank(output, x, weights), input};
}

}  // namespace fairtrain::ops
