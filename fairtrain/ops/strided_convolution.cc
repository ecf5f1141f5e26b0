#include "fairtrain/ops/strided_convolution.h"

#include "fairtrain/ops/sliding_product.h"

namespace fairtrain::ops {

at::Tensor strided_convolution(const at::Tensor& x, const at::Tensor& weight, int64_t stride,
                               Kernels kernels, const DerivedWeights& derived) {
  const at::Tensor matrix = derived.get(
      weight, [&] { return weight.permute({2, 1, 0}).reshape({-1, weight.size(0)}).contiguous(); });
  return sliding_product(
      x.reshape({-1, stride * x.size(1)}), matrix,
      kernels.has(TunedOp::kStridedConvolution) ? Sliding::kByPhase : Sliding::kByTerm);
}

}  // namespace fairtrain::ops
