#include "fairtrain/ops/centred_convolution.h"

#include <algorithm>
#include <bit>

#include <ATen/ops/constant_pad_nd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/kernels/parts.h"
#include "fairtrain/ops/packing.h"
#include "fairtrain/ops/sliding_product.h"

namespace fairtrain::ops {
namespace {

/// From taps [groups, kernel, inputs, outputs], the weight of `fold` outputs at once:
/// [groups, (kernel + fold - 1) * inputs, fold * outputs]. It is banded, with the latest output
/// first.
at::Tensor bands_of(const at::Tensor& taps, int64_t fold) {
  at::Tensor padded = at::constant_pad_nd(taps, {0, 0, 0, 0, fold - 1, fold - 1}).contiguous();
  // A strided copy takes the same time for each element, so elements of 16 bytes make it quick.
  if (taps.size(3) * taps.element_size() % 16 == 0) padded = padded.view(at::kComplexDouble);
  return padded.unfold(1, fold, 1)
      .transpose(3, 4)
      .contiguous()
      .view({taps.size(0), -1, fold * padded.size(3)})
      .view(taps.scalar_type());
}

/// bands_of(), whose values are made once an update. Their gradient is far larger than that of the
/// taps, so each pass reduces its own.
struct Banded : torch::autograd::Function<Banded> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& taps,
                            const at::Tensor* bands) {
    context->saved_data["shape"] = taps.sizes();
    return bands->detach();
  }

  /// A tap's copies lie on a diagonal, which strides can follow.
  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 torch::autograd::variable_list gradients) {
    const std::vector<int64_t> shape = context->saved_data["shape"].toIntVector();
    const at::Tensor bands = gradients[0].contiguous();
    const int64_t outputs = shape[3], row = bands.size(2), fold = row / outputs;
    const at::Tensor copies =
        bands.as_strided({shape[0], shape[1], fold, shape[2], outputs},
                         {bands.stride(0), shape[2] * row, shape[2] * row - outputs, row, 1},
                         bands.storage_offset() + (fold - 1) * outputs);
    return {copies.sum(2), {}};
  }
};

}  // namespace

int64_t best_fold(int64_t frames, const at::Tensor& like) {
  // Wider rows make better products, but the banded weight grows with them.
  const auto affordable = static_cast<int64_t>(std::bit_floor<uint64_t>(frames / 256));
  // The running sum is rounded after each product, so in 16 bits there must be few of them.
  const int64_t least = like.element_size() == 2 ? 8 : 1;
  return std::max(least, std::min<int64_t>(affordable, like.is_cpu() ? 4 : 16));
}

at::Tensor centred_convolution(const Packed& x, const Affine& weights, int64_t fold,
                               const DerivedWeights& derived) {
  const at::Tensor &weight = weights.weight, &bias = weights.bias;
  const int64_t channels = x.values.size(1), per_group = weight.size(1);
  const int64_t groups = channels / per_group, centre = weight.size(2) / 2;
  // Taps that reach farther than the longest sequence would only meet zeros.
  const int64_t reach = std::min(centre, std::ranges::max(x.lengths) - 1);
  const int64_t kernel = std::min(2 * reach + 1, weight.size(2) - (centre - reach));
  const at::Tensor taps = weight.narrow(2, centre - reach, kernel)
                              .reshape({groups, per_group, per_group, kernel})
                              .permute({0, 3, 2, 1});
  const at::Tensor bands =
      derived.get_constant(weight, {reach, fold}, [&] { return bands_of(taps, fold); });

  // Each sequence gets `reach` zero rows before it, so that a window starts at its output's row.
  std::vector<int64_t> spaced_lengths = x.lengths;
  for (int64_t& length : spaced_lengths) length += reach;
  const std::vector<int64_t> starts = starts_of(spaced_lengths);
  std::vector<int64_t> rows = runs(starts, x.lengths);
  const int64_t wide_rows = kernels::divide_up(starts.back(), fold);
  const at::Tensor spaced =
      x.values.new_zeros({wide_rows * fold, channels})
          .index_copy_(0, upload(rows, x.values.device()).add(reach), x.values);

  const at::Tensor wide =
      spaced.view({-1, groups, per_group}).transpose(0, 1).reshape({groups, wide_rows, -1});
  const at::Tensor y = sliding_product(wide, Banded::apply(taps, &bands))
                           .view({groups, -1, per_group})
                           .transpose(0, 1)
                           .reshape({-1, channels});
  // Within each wide row the outputs came in reverse.
  for (int64_t& row : rows) row += fold - 1 - 2 * (row % fold);
  return bias.defined() ? take_rows(y, rows).add_(bias) : take_rows(y, rows);
}

}  // namespace fairtrain::ops
