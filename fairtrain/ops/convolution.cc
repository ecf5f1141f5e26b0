#include "fairtrain/ops/convolution.h"

#include <algorithm>
#include <bit>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/fused.h"
#include "fairtrain/ops/packing.h"
#include "fairtrain/ops/sliding_product.h"

namespace fairtrain::ops {
namespace {

int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

/// From [groups, kernel, inputs, outputs], the weight of `fold` outputs at once:
/// [groups, (kernel + fold - 1) * inputs, fold * outputs]. It is banded, with the latest output
/// first.
at::Tensor banded(const at::Tensor& taps, int64_t fold) {
  return at::constant_pad_nd(taps, {0, 0, 0, 0, fold - 1, fold - 1})
      .unfold(1, fold, 1)
      .transpose(3, 4)
      .reshape({taps.size(0), -1, fold * taps.size(3)});
}

/// [..., kernel, outputs] above a row of biases, and zeros down to the windows' width.
at::Tensor with_bias_row(const at::Tensor& taps, const at::Tensor& bias, const Windows& windows) {
  const at::Tensor rows = bias.defined() ? at::cat({taps, bias.unsqueeze(-2)}, -2) : taps;
  return at::constant_pad_nd(rows, {0, 0, 0, windows.values.size(2) - rows.size(-2)});
}

}  // namespace

at::Tensor strided_convolution(const at::Tensor& x, const at::Tensor& weight,
                               const at::Tensor& bias, int64_t stride) {
  const at::Tensor y = sliding_product(x.reshape({-1, stride * x.size(1)}),
                                       weight.permute({2, 1, 0}).reshape({-1, weight.size(0)}));
  return bias.defined() ? y.add_(bias) : y;
}

int64_t best_fold(int64_t frames, const at::Tensor& like) {
  // Wider rows make better products, but the banded weight grows with them and is built each time.
  const auto affordable = static_cast<int64_t>(std::bit_floor<uint64_t>(frames / 256));
  // The running sum is rounded after each product, so in 16 bits there must be few of them.
  const int64_t least = like.element_size() == 2 ? 8 : 1;
  return std::max(least, std::min<int64_t>(affordable, like.is_cpu() ? 4 : 16));
}

at::Tensor centred_convolution(const Packed& x, const at::Tensor& weight, const at::Tensor& bias,
                               int64_t fold) {
  const int64_t channels = x.values.size(1), per_group = weight.size(1);
  const int64_t groups = channels / per_group, centre = weight.size(2) / 2;
  // Taps that reach farther than the longest sequence would only meet zeros.
  const int64_t reach = std::min(centre, std::ranges::max(x.lengths) - 1);
  const int64_t kernel = std::min(2 * reach + 1, weight.size(2) - (centre - reach));
  const at::Tensor taps = weight.narrow(2, centre - reach, kernel)
                              .reshape({groups, per_group, per_group, kernel})
                              .permute({0, 3, 2, 1});

  // Each sequence gets `reach` zero rows before it, so that a window starts at its output's row.
  std::vector<int64_t> spaced_lengths = x.lengths;
  for (int64_t& length : spaced_lengths) length += reach;
  const std::vector<int64_t> starts = starts_of(spaced_lengths);
  std::vector<int64_t> rows = runs(starts, x.lengths);
  const int64_t wide_rows = divide_up(starts.back(), fold);
  const at::Tensor spaced =
      x.values.new_zeros({wide_rows * fold, channels})
          .index_copy_(0, upload(rows, x.values.device()).add(reach), x.values);

  const at::Tensor wide =
      spaced.view({-1, groups, per_group}).transpose(0, 1).reshape({groups, wide_rows, -1});
  const at::Tensor y = sliding_product(wide, banded(taps, fold))
                           .view({groups, -1, per_group})
                           .transpose(0, 1)
                           .reshape({-1, channels});
  for (int64_t& row : rows) row += fold - 1 - 2 * (row % fold);
  return bias.defined() ? take_rows(y, rows).add_(bias) : take_rows(y, rows);
}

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

at::Tensor convolve_windows(const Windows& windows, const at::Tensor& weight,
                            const at::Tensor& bias) {
  return windows.values.flatten(0, 1)
      .to(weight.scalar_type())
      .mm(with_bias_row(weight.squeeze(1).t(), bias, windows));
}

at::Tensor convolve_normalize_gelu(const Windows& windows, const at::Tensor& weight,
                                   const Affine& norm, Kernels kernels) {
  // A channel is linear in the window, so its mean and variance follow from the windows' own mean
  // and covariance. The norm thus folds into weights per utterance, and the largest tensor of the
  // whole model is written once. A high-pass filter on speech cancels heavily, hence fp64.
  const int64_t kernel = weight.size(2);
  const at::Tensor owner = upload(owners(windows.blocks), weight.device());
  const at::Tensor owns =
      at::arange(std::ssize(windows.blocks), owner.options()).unsqueeze(1).eq(owner);
  const at::Tensor exact = windows.values.narrow(2, 0, kernel + 1).to(at::kDouble);
  const at::Tensor sums =
      owns.to(at::kDouble).mm(exact.mT().bmm(exact).flatten(1)).view({-1, kernel + 1, kernel + 1});
  const at::Tensor counts = sums.narrow(1, kernel, 1).narrow(2, kernel, 1);
  const at::Tensor moments = sums.narrow(2, 0, kernel).div(counts);
  const at::Tensor mean = moments.narrow(1, kernel, 1);
  const at::Tensor covariance = moments.narrow(1, 0, kernel).sub(mean.mT().mul(mean));

  const at::Tensor taps = weight.squeeze(1).t().to(at::kDouble);
  const at::Tensor variance = covariance.matmul(taps).mul(taps).sum(1, /*keepdim=*/true);
  const at::Tensor scaled =
      taps.mul(variance.add(kNormEpsilon).rsqrt().mul(norm.scale.to(at::kDouble)));
  const at::Tensor bias = norm.shift.to(at::kDouble).sub(mean.bmm(scaled).squeeze(1));
  const at::Tensor folded = with_bias_row(scaled, bias, windows).to(at::kFloat);
  const at::ScalarType dtype = weight.scalar_type();
  if (fused::applies(kernels, norm.scale) && !folded.requires_grad()) {
    return fused::window_gelu(windows.values, folded, owner, kernel + 1, dtype);
  }
  // Indexing in fp32 keeps the backward pass's sum over an utterance's blocks out of 16 bits.
  const at::Tensor per_block =
      (folded.requires_grad() ? folded : folded.to(dtype)).index_select(0, owner).to(dtype);
  return ops::gelu(windows.values.to(dtype).bmm(per_block).flatten(0, 1));
}

}  // namespace fairtrain::ops
