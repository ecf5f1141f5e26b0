#include "fairtrain/kernels/first_convolution.h"
#include "fairtrain/ops/first_convolution.h"
#include "fairtrain/ops/fused_parts.h"

namespace fairtrain::ops::fused {
namespace {

/// The output if `dy` is undefined, and else the gradient of GELU's input.
at::Tensor run_window_gelu(const at::Tensor& windows, const at::Tensor& weights,
                           const at::Tensor& owners, const at::Tensor& dy, int64_t taps,
                           at::ScalarType dtype) {
  at::Tensor y = windows.new_empty({windows.size(0) * windows.size(1), weights.size(2)}, dtype);
  with_element_type(dtype, [&]<class T> {
    Call call(dy.defined() ? "fairtrain::first_convolution_backward"
                           : "fairtrain::first_convolution");
    call.run(kernels::WindowGelu<T>{.windows = call.elements<float>(windows),
                                    .weights = call.packs<float>(weights),
                                    .owners = call.elements<int64_t>(owners),
                                    .dy = call.packs<T>(dy),
                                    .y = call.packs<T>(y),
                                    .count = windows.size(0),
                                    .per_block = static_cast<int>(windows.size(1)),
                                    .width = width_of(windows),
                                    .taps = static_cast<int>(taps),
                                    .channels = width_of(y)});
  });
  return y;
}

struct WindowGelu : torch::autograd::Function<WindowGelu> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& windows,
                            const at::Tensor& weights, const at::Tensor& owners,
                            const at::Tensor& owns, int64_t taps, at::ScalarType dtype) {
    context->save_for_backward({windows, weights, owners, owns});
    context->saved_data["taps"] = taps;
    return run_window_gelu(windows, weights, owners, {}, taps, dtype);
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor &windows = saved[0], &weights = saved[1], &owners = saved[2], &owns = saved[3];
    const at::Tensor dy = aligned(gradients[0]);
    const at::Tensor dproduct = run_window_gelu(
        windows, weights, owners, dy, context->saved_data["taps"].toInt(), dy.scalar_type());
    const at::Tensor of_blocks =
        windows.to(dy.scalar_type()).mT().bmm(dproduct.view({windows.size(0), -1, dy.size(1)}));
    // The sum over an utterance's blocks is in fp32, and as a product it has a fixed order.
    const at::Tensor dweights =
        owns.to(at::kFloat).mm(of_blocks.flatten(1).to(at::kFloat)).view(weights.sizes());
    return {{}, dweights, {}, {}, {}, {}};
  }
};

}  // namespace

at::Tensor window_gelu(const at::Tensor& windows, const at::Tensor& weights,
                       const at::Tensor& owners, const at::Tensor& owns, int64_t taps,
                       at::ScalarType dtype) {
  return WindowGelu::apply(windows, aligned(weights), owners, owns, taps, dtype);
}

}  // namespace fairtrain::ops::fused
