#include <algorithm>

#include "fairtrain/kernels/norm_gelu.h"
#include "fairtrain/ops/fused_parts.h"
#include "fairtrain/ops/norm_gelu.h"

namespace fairtrain::ops::fused {
namespace {

/// `moments` may be undefined.
void run_norm_gelu(const at::Tensor& x, const at::Tensor& bias, const Affine& norm,
                   const at::Tensor& y, const at::Tensor& moments) {
  with_element_type(x.scalar_type(), [&]<class T> {
    Call call("fairtrain::norm_gelu");
    call.run(kernels::NormGelu<T>{.x = call.packs<T>(x),
                                  .bias = call.packs<T>(bias),
                                  .y = call.packs<T>(y),
                                  .moments = moments_in(call, moments),
                                  .norm = norm_of<T>(call, norm.weight, norm.bias),
                                  .rows = x.size(0)});
  });
}

/// A front end's layers have from thousands to a million rows. Bands must be many enough to fill a
/// GPU, and few enough that their partial sums are small beside the rows.
int band_rows_for(int64_t rows) {
  return static_cast<int>(std::clamp<int64_t>(rows / 4096, 4, 128));
}

struct NormGelu : torch::autograd::Function<NormGelu> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const std::optional<at::Tensor>& given_bias, const at::Tensor& gain,
                            const at::Tensor& shift) {
    const at::Tensor bias = given_bias.value_or(at::Tensor());
    const at::Tensor moments = new_floats(x, {x.size(0), 2});
    at::Tensor y = x.new_empty(x.sizes());
    run_norm_gelu(x, bias, {gain, shift}, y, moments);
    context->save_for_backward({x, moments, bias, gain, shift});
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor &x = saved[0], &bias = saved[2], &gain = saved[3], &shift = saved[4];
    const at::Tensor dy = aligned(gradients[0]), dx = x.new_empty(x.sizes());
    const int band_rows = band_rows_for(x.size(0));
    const at::Tensor partials = new_partials(x, 3, band_rows);
    with_element_type(x.scalar_type(), [&]<class T> {
      Call call("fairtrain::norm_gelu_backward");
      call.run(kernels::NormGeluBackward<T>{.x = call.packs<T>(x),
                                            .bias = call.packs<T>(bias),
                                            .moments = moments_in(call, saved[1]),
                                            .dy = call.packs<T>(dy),
                                            .dx = call.packs<T>(dx),
                                            .partials = call.packs<float>(partials),
                                            .norm = norm_of<T>(call, gain, shift),
                                            .rows = x.size(0),
                                            .band_rows = band_rows});
    });
    const GradientSink dbias(bias), dgain(gain), dshift(shift);
    add_column_sums(partials, {dbias.total(), dgain.total(), dshift.total()});
    return {dx, dbias.for_autograd(), dgain.for_autograd(), dshift.for_autograd()};
  }
};

}  // namespace

at::Tensor norm_gelu(const at::Tensor& x, const at::Tensor& bias, const Affine& norm) {
  at::Tensor input = aligned(x);
  const at::Tensor gain = aligned(norm.weight), shift = aligned(norm.bias);
  if (wants_gradient({x, bias, gain, shift})) {
    return NormGelu::apply(input, if_defined(aligned(bias)), gain, shift);
  }
  run_norm_gelu(input, aligned(bias), {gain, shift}, input, {});
  return input;
}

}  // namespace fairtrain::ops::fused
