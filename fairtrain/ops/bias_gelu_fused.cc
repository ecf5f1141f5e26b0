#include "fairtrain/kernels/bias_gelu.h"
#include "fairtrain/ops/bias_gelu.h"
#include "fairtrain/ops/fused_parts.h"

namespace fairtrain::ops::fused {
namespace {

void run_bias_gelu(const at::Tensor& x, const at::Tensor& bias, const at::Tensor& y,
                   const DropoutMask& mask) {
  with_element_type(x.scalar_type(), [&]<class T> {
    Call call("fairtrain::bias_gelu");
    call.run(kernels::BiasGelu<T>{.x = call.packs<T>(x),
                                  .bias = call.packs<T>(bias),
                                  .y = call.packs<T>(y),
                                  .rows = x.size(0),
                                  .width = width_of(x),
                                  .mask = mask.in(call)});
  });
}

struct BiasGelu : torch::autograd::Function<BiasGelu> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const std::optional<at::Tensor>& given_bias, const DropoutMask& mask) {
    const at::Tensor bias = given_bias.value_or(at::Tensor());
    context->save_for_backward({x, bias});
    mask.save_in(context);
    at::Tensor y = x.new_empty(x.sizes());
    run_bias_gelu(x, bias, y, mask);
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor &x = saved[0], &bias = saved[1];
    const at::Tensor dy = aligned(gradients[0]), dx = x.new_empty(x.sizes());
    const GradientSink dbias(bias);
    const at::Tensor partials = dbias.total().defined() ? new_partials(x, 1) : at::Tensor();
    const DropoutMask mask = DropoutMask::saved_in(context);
    with_element_type(x.scalar_type(), [&]<class T> {
      Call call("fairtrain::bias_gelu_backward");
      call.run(kernels::BiasGeluBackward<T>{.x = call.packs<T>(x),
                                            .bias = call.packs<T>(bias),
                                            .dy = call.packs<T>(dy),
                                            .dx = call.packs<T>(dx),
                                            .partial_dbias = call.packs<float>(partials),
                                            .tiles = {x.size(0), width_of(x)},
                                            .mask = mask.in(call)});
    });
    add_column_sums(partials, {dbias.total()});
    return {dx, dbias.for_autograd(), {}};
  }
};

}  // namespace

at::Tensor bias_gelu(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout) {
  at::Tensor input = aligned(x);
  const DropoutMask mask = DropoutMask::of(dropout, x);
  if (wants_gradient({x, bias})) return BiasGelu::apply(input, if_defined(aligned(bias)), mask);
  run_bias_gelu(input, aligned(bias), input, mask);
  return input;
}

}  // namespace fairtrain::ops::fused
