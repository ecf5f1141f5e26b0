#include "fairtrain/ops/depthwise.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <torch/csrc/autograd/custom_function.h>

#include "fairtrain/kernels/host_depthwise.h"
#include "fairtrain/ops/host_threads.h"

namespace fairtrain::ops {
namespace {

/// Sums over rows are made in so many parts, however many threads there are.
constexpr int64_t kDepthwiseParts = 32;

void in_depthwise_parts(
    const at::Tensor& output,
    const std::function<void(int64_t part, int64_t first_row, int64_t rows)>& work) {
  const int64_t rows = output.size(0) * output.size(1);
  share_among_threads(kDepthwiseParts, [&](int64_t part) {
    const int64_t first = rows * part / kDepthwiseParts;
    work(part, first, rows * (part + 1) / kDepthwiseParts - first);
  });
}

kernels::HostDepthwise depthwise_shape(const at::Tensor& x, const at::Tensor& taps,
                                       const at::Tensor& y, int64_t zeros_before) {
  return {x.size(1), y.size(1), x.size(2), x.size(3), taps.size(0), taps.size(1), zeros_before};
}

at::Tensor add_convolution(at::Tensor y, const at::Tensor& x, const at::Tensor& taps,
                           int64_t zeros_before) {
  const kernels::HostDepthwise shape = depthwise_shape(x, taps, y, zeros_before);
  in_depthwise_parts(y, [&](int64_t /*part*/, int64_t first, int64_t rows) {
    shape.convolve(x.data_ptr<float>(), taps.data_ptr<float>(), y.data_ptr<float>(), first, rows);
  });
  return y;
}

struct HostDepthwiseFunction : torch::autograd::Function<HostDepthwiseFunction> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& taps, const at::Tensor& bias, TimePadding padding) {
    context->save_for_backward({x, taps});
    context->saved_data["before"] = padding.before;
    const int64_t frames = x.size(1) + padding.before + padding.after - taps.size(0) + 1;
    return add_convolution(x.new_empty({x.size(0), frames, x.size(2), x.size(3)}).copy_(bias), x,
                           taps, padding.before);
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 torch::autograd::variable_list gradients) {
    const torch::autograd::variable_list saved = context->get_saved_variables();
    const at::Tensor &x = saved[0], &taps = saved[1], dy = gradients[0].contiguous();
    const int64_t before = context->saved_data["before"].toInt();
    const kernels::HostDepthwise shape = depthwise_shape(x, taps, dy, before);
    const at::Tensor parts = taps.new_zeros({kDepthwiseParts, taps.numel()});
    in_depthwise_parts(dy, [&](int64_t part, int64_t first, int64_t rows) {
      shape.add_tap_gradients(x.data_ptr<float>(), dy.data_ptr<float>(),
                              parts.data_ptr<float>() + part * taps.numel(), first, rows);
    });
    return {add_convolution(x.new_zeros(x.sizes()), dy, taps.flip({0, 1}).contiguous(),
                            taps.size(0) - 1 - before),
            parts.sum(0).view(taps.sizes()),
            dy.flatten(0, 2).sum(0),
            {}};
  }
};

/// Gives `convolve` frames of one bin, if `x` has no bins.
template <class Convolve>
at::Tensor with_bins(const at::Tensor& x, const at::Tensor& weight, const Convolve& convolve) {
  return x.dim() == 4 ? convolve(x, weight)
                      : convolve(x.unsqueeze(2), weight.unsqueeze(3)).squeeze(2);
}

}  // namespace

at::Tensor depthwise_convolution_reference(const at::Tensor& x, const Affine& weights,
                                           TimePadding padding) {
  return with_bins(x, weights.weight, [&](const at::Tensor& values, const at::Tensor& weight) {
    const bool even = padding.before == padding.after;
    const at::Tensor padded =
        even ? values : at::constant_pad_nd(values, {0, 0, 0, 0, padding.before, padding.after});
    return at::conv2d(padded.permute({0, 3, 1, 2}), weight, weights.bias, /*stride=*/1,
                      {even ? padding.before : 0, weight.size(3) / 2}, /*dilation=*/1,
                      /*groups=*/values.size(3))
        .permute({0, 2, 3, 1})
        .contiguous();
  });
}

at::Tensor depthwise_convolution(const at::Tensor& x, const Affine& weights, TimePadding padding) {
  if (!x.is_cpu() || x.scalar_type() != at::kFloat)
    return depthwise_convolution_reference(x, weights, padding);
  return with_bins(x, weights.weight, [&](const at::Tensor& values, const at::Tensor& weight) {
    return HostDepthwiseFunction::apply(values.contiguous(),
                                        weight.squeeze(1).permute({1, 2, 0}).contiguous(),
                                        weights.bias, padding);
  });
}

}  // namespace fairtrain::ops
