#include "fairtrain/kernels/residual_norm.h"
#include "fairtrain/ops/fused_parts.h"
#include "fairtrain/ops/residual_norm.h"

namespace fairtrain::ops::fused {
namespace {

/// Calls `run<T, kWidest>()` for the kernels that suit `rows`.
template <class Run>
void with_norm_kernel(const at::Tensor& rows, const Run& run) {
  with_element_type(rows.scalar_type(), [&]<class T> {
    if (width_of(rows) <= kernels::kWidestUsualNorm) {
      run.template operator()<T, kernels::kWidestUsualNorm>();
    } else {
      run.template operator()<T, kernels::kWidestNorm>();
    }
  });
}

struct ResidualNorm : torch::autograd::Function<ResidualNorm> {
  static variable_list forward(AutogradContext* context, const at::Tensor& x,
                               const std::optional<at::Tensor>& given_bias,
                               const at::Tensor& residual, const at::Tensor& gain,
                               const at::Tensor& shift, const DropoutMask& mask) {
    const at::Tensor bias = given_bias.value_or(at::Tensor());
    const at::Tensor sum = x.new_empty(x.sizes()), y = x.new_empty(x.sizes());
    const at::Tensor moments = new_floats(x, {x.size(0), 2});
    with_norm_kernel(x, [&]<class T, int kWidest> {
      Call call("fairtrain::residual_norm");
      call.run(kernels::ResidualNorm<T, kWidest>{.x = call.packs<T>(x),
                                                 .bias = call.packs<T>(bias),
                                                 .residual = call.packs<T>(residual),
                                                 .sum = call.packs<T>(sum),
                                                 .y = call.packs<T>(y),
                                                 .moments = moments_in(call, moments),
                                                 .norm = norm_of<T>(call, gain, shift),
                                                 .rows = x.size(0),
                                                 .mask = mask.in(call)});
    });
    context->set_materialize_grads(false);
    context->save_for_backward({sum, moments, gain, bias, shift});
    mask.save_in(context);
    return {sum, y};
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor &sum = saved[0], &moments = saved[1], &gain = saved[2];
    const DropoutMask mask = DropoutMask::saved_in(context);
    const at::Tensor dsum = aligned(gradients[0]);
    const at::Tensor dy =
        gradients[1].defined() ? aligned(gradients[1]) : sum.new_zeros(sum.sizes());
    const at::Tensor dresidual = sum.new_empty(sum.sizes());
    const at::Tensor dx = mask.threshold > 0 ? sum.new_empty(sum.sizes()) : at::Tensor();
    const at::Tensor partials = new_partials(sum, 3);
    with_norm_kernel(sum, [&]<class T, int kWidest> {
      Call call("fairtrain::residual_norm_backward");
      call.run(kernels::ResidualNormBackward<T, kWidest>{.sum = call.packs<T>(sum),
                                                         .moments = moments_in(call, moments),
                                                         .gain = call.packs<T>(gain),
                                                         .dy = call.packs<T>(dy),
                                                         .dsum = call.packs<T>(dsum),
                                                         .dresidual = call.packs<T>(dresidual),
                                                         .dx = call.packs<T>(dx),
                                                         .partials = call.packs<float>(partials),
                                                         .rows = sum.size(0),
                                                         .width = width_of(sum),
                                                         .mask = mask.in(call)});
    });
    const GradientSink dbias(saved[3]), dgain(gain), dshift(saved[4]);
    add_column_sums(partials, {dbias.total(), dgain.total(), dshift.total()});
    return {dx.defined() ? dx : dresidual, dbias.for_autograd(),  dresidual,
            dgain.for_autograd(),          dshift.for_autograd(), {}};
  }
};

/// `residual` may be undefined.
at::Tensor add_dropped(const at::Tensor& x, const at::Tensor& residual, const DropoutMask& mask) {
  at::Tensor y = x.new_empty(x.sizes());
  with_element_type(x.scalar_type(), [&]<class T> {
    Call call("fairtrain::residual_norm_sum");
    call.run(kernels::AddDropped<T>{.x = call.packs<T>(x),
                                    .residual = call.packs<T>(residual),
                                    .y = call.packs<T>(y),
                                    .rows = x.size(0),
                                    .width = width_of(x),
                                    .mask = mask.in(call)});
  });
  return y;
}

struct ResidualSum : torch::autograd::Function<ResidualSum> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& residual, const DropoutMask& mask) {
    mask.save_in(context);
    return add_dropped(x, residual, mask);
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const at::Tensor dy = aligned(gradients[0]);
    return {add_dropped(dy, {}, DropoutMask::saved_in(context)), dy, {}};
  }
};

}  // namespace

NormedSum residual_norm(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout,
                        const at::Tensor& residual, const Affine& norm) {
  const variable_list results =
      ResidualNorm::apply(aligned(x), if_defined(aligned(bias)), aligned(residual),
                          aligned(norm.weight), aligned(norm.bias), DropoutMask::of(dropout, x));
  return {results[0], results[1]};
}

at::Tensor residual_sum(const at::Tensor& x, const Dropout& dropout, const at::Tensor& residual) {
  return ResidualSum::apply(aligned(x), aligned(residual), DropoutMask::of(dropout, x));
}

}  // namespace fairtrain::ops::fused
