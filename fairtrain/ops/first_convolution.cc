#include "fairtrain/ops/first_convolution.h"

#include <algorithm>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/kernels/parts.h"
#include "fairtrain/ops/bias_gelu.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::ops {
namespace {

using kernels::divide_up;

/// [..., kernel, outputs] above a row of biases, and zeros down to the windows' width.
at::Tensor with_bias_row(const at::Tensor& taps, const at::Tensor& bias, const Windows& windows) {
  const at::Tensor rows = bias.defined() ? at::cat({taps, bias.unsqueeze(-2)}, -2) : taps;
  return at::constant_pad_nd(rows, {0, 0, 0, windows.values.size(2) - rows.size(-2)});
}

}  // namespace

Windows cut_windows(const Padded& audio, int64_t kernel, int64_t stride, int64_t block_samples) {
  const int64_t row_blocks = divide_up(audio.values.size(1), block_samples);
  const int64_t per_block = block_samples / stride;
  Windows windows;
  std::vector<int64_t> row_starts;
  std::vector<int64_t> whole_windows;  // From each block's start to its utterance's end.
  for (const int64_t length : audio.lengths) {
    row_starts.push_back(std::ssize(row_starts) * row_blocks);
    windows.blocks.push_back(divide_up(length, block_samples));
    for (int64_t block = 0; block < windows.blocks.back(); ++block) {
      whole_windows.push_back((length - kernel) / stride + 1 - block * per_block);
    }
  }

  const int64_t missing = row_blocks * block_samples - audio.values.size(1);
  const at::Tensor blocks =
      take_rows(at::constant_pad_nd(audio.values, {0, missing}).reshape({-1, block_samples}),
                runs(row_starts, windows.blocks));
  const at::Tensor samples =
      at::constant_pad_nd(blocks.view({-1}), {0, std::max<int64_t>(kernel - stride, 0)})
          .unfold(0, kernel, stride)
          .unflatten(0, {-1, per_block});
  const at::Tensor limits = upload(whole_windows, samples.device()).unsqueeze(1);
  const at::Tensor whole = at::arange(per_block, limits.options()).lt(limits).unsqueeze(2);

  // Tensor cores need a multiple of 8.
  windows.values = samples.new_zeros({samples.size(0), per_block, divide_up(kernel + 1, 8) * 8});
  windows.values.narrow(2, 0, kernel).copy_(samples).mul_(whole);
  windows.values.narrow(2, kernel, 1).copy_(whole);
  return windows;
}

at::Tensor convolve_windows(const Windows& windows, const Affine& weights,
                            const DerivedWeights& derived) {
  const at::Tensor matrix = derived.get(weights.weight, [&] {
    return with_bias_row(weights.weight.squeeze(1).t(), weights.bias, windows);
  });
  return windows.values.flatten(0, 1).to(matrix.scalar_type()).mm(matrix);
}

bool can_fuse_first_convolution(int64_t channels) { return channels % kernels::kPack == 0; }

at::Tensor convolve_normalize_gelu(const Windows& windows, const at::Tensor& weight,
                                   const Affine& norm, Kernels kernels,
                                   const DerivedWeights& derived) {
  // A channel is linear in the window, so its mean and variance follow from the windows' own mean
  // and covariance. The norm thus folds into weights per utterance, and the largest tensor of the
  // whole model is written once. A high-pass filter on speech cancels heavily, hence fp64.
  const int64_t kernel = weight.size(2);
  const at::Tensor owner = upload(owners(windows.blocks), weight.device());
  const at::Tensor owns = at::arange(std::ssize(windows.blocks), owner.options())
                              .unsqueeze(1)
                              .eq(owner)
                              .to(at::kDouble);
  const at::Tensor exact = windows.values.narrow(2, 0, kernel + 1).to(at::kDouble);
  const at::Tensor sums =
      owns.mm(exact.mT().bmm(exact).flatten(1)).view({-1, kernel + 1, kernel + 1});
  const at::Tensor counts = sums.narrow(1, kernel, 1).narrow(2, kernel, 1);
  const at::Tensor moments = sums.narrow(2, 0, kernel).div(counts);
  const at::Tensor mean = moments.narrow(1, kernel, 1);
  const at::Tensor covariance = moments.narrow(1, 0, kernel).sub(mean.mT().mul(mean));

  const std::vector<at::Tensor> wide =
      derived
          .get(weight,
               [&] {
                 return at::cat({weight.squeeze(1).t(), norm.weight.unsqueeze(0),
                                 norm.bias.unsqueeze(0)})
                     .to(at::kDouble);
               })
          .split_with_sizes({kernel, 1, 1});
  const at::Tensor &taps = wide[0], &gain = wide[1], &shift = wide[2];
  const at::Tensor variance = covariance.matmul(taps).mul(taps).sum(1, /*keepdim=*/true);
  const at::Tensor scaled = taps.mul(variance.add(kNormEpsilon).rsqrt().mul(gain));
  const at::Tensor bias = shift.sub(mean.bmm(scaled).squeeze(1));
  const at::Tensor folded = with_bias_row(scaled, bias, windows).to(at::kFloat);
  const at::ScalarType dtype = weight.scalar_type();
  if (kernels.has(TunedOp::kFirstConvolution) && can_fuse_first_convolution(weight.size(0))) {
    return fused::window_gelu(windows.values, folded, owner, owns, kernel + 1, dtype);
  }
  // Indexing in fp32 keeps the backward pass's sum over an utterance's blocks out of 16 bits.
  const at::Tensor per_block =
      (folded.requires_grad() ? folded : folded.to(dtype)).index_select(0, owner).to(dtype);
  return ops::gelu(windows.values.to(dtype).bmm(per_block).flatten(0, 1));
}

}  // namespace fairtrain::ops
