#include "fairtrain/ops/strided_convolution.h"

#include <ATen/ops/sub.h>

#include "fairtrain/ops/product.h"
#include "fairtrain/ops/sliding_product.h"

namespace fairtrain::ops {

namespace {

/// A kernel of 3 at a stride of 2, with five products for two outputs where the plain form has six.
/// Both outputs read one row, `shared`, and Winograd's rule multiplies it once. No gradient is
/// recorded.
at::Tensor convolve_in_pairs(const at::Tensor& x, const at::Tensor& matrix) {
  const std::vector<at::Tensor> taps = matrix.chunk(3);
  const at::Tensor fours = x.reshape({-1, 4, x.size(1)});
  const at::Tensor starts = fours.select(1, 0), shared = fours.select(1, 2);
  const at::Tensor y = x.new_empty({x.size(0) / 2, matrix.size(1)});
  const std::vector<at::Tensor> pair = y.view({-1, 2, y.size(1)}).unbind(1);

  multiply_into(pair[0], shared, taps[0].add(taps[2]), /*adds=*/false);
  pair[1].copy_(pair[0]);
  const at::Tensor difference = starts.sub(shared);
  multiply_into(pair[0], difference, taps[0], /*adds=*/true);
  at::Tensor within = difference.slice(0, 0, -1);
  at::sub_out(within, starts.slice(0, 1), shared.slice(0, 0, -1));
  difference[-1].copy_(shared[-1].neg());  // The last window ends in a row of zeros.

  multiply_into(pair[1], difference, taps[2], /*adds=*/true);
  multiply_into(y, fours.view({-1, 2, x.size(1)}).select(1, 1), taps[1], /*adds=*/true);
  return y;
}

/// A product saved is worth the further passes over memory only on a CPU, and with many channels.
/// 16 bits would round the differences too much.
bool suits_pairs(const at::Tensor& x, const at::Tensor& weight, int64_t stride) {
  constexpr int64_t kFewestChannels = 256;
  return x.is_cpu() && x.scalar_type() == at::kFloat && !x.requires_grad() &&
         !weight.requires_grad() && weight.size(2) == 3 && stride == 2 && x.size(0) % 4 == 0 &&
         weight.size(0) >= kFewestChannels;
}

}  // namespace

at::Tensor strided_convolution(const at::Tensor& x, const at::Tensor& weight, int64_t stride,
                               Kernels kernels, const DerivedWeights& derived) {
  const at::Tensor matrix = derived.get(
      weight, [&] { return weight.permute({2, 1, 0}).reshape({-1, weight.size(0)}).contiguous(); });
  if (suits_pairs(x, weight, stride)) return convolve_in_pairs(x, matrix);
  return sliding_product(
      x.reshape({-1, stride * x.size(1)}), matrix,
      kernels.has(TunedOp::kStridedConvolution) ? Sliding::kByPhase : Sliding::kByTerm);
}

}  // namespace fairtrain::ops
