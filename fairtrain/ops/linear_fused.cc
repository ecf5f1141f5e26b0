#include <ATen/ops/linear.h>

#include "fairtrain/kernels/column_sums.h"
#include "fairtrain/ops/fused_parts.h"
#include "fairtrain/ops/linear.h"

namespace fairtrain::ops::fused {
namespace {

/// total += the sum of the rows of `dy`.
void add_rows(const at::Tensor& dy, const at::Tensor& total) {
  const at::Tensor partials = new_partials(dy, 1);
  with_element_type(dy.scalar_type(), [&]<class T> {
    Call call("fairtrain::linear_bias_backward");
    call.run(kernels::PartialColumnSums<T>{.x = call.packs<T>(dy),
                                           .partials = call.packs<float>(partials),
                                           .tiles = {dy.size(0), width_of(dy)}});
  });
  add_column_sums(partials, {total});
}

struct Linear : torch::autograd::Function<Linear> {
  static variable_list forward(AutogradContext* context, const at::Tensor& x,
                               const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                               bool gives_input) {
    context->set_materialize_grads(false);
    context->save_for_backward({x, weight, bias.value_or(at::Tensor())});
    at::Tensor y = at::linear(x, weight, bias);
    return gives_input ? variable_list{y, x} : variable_list{y};
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor &x = saved[0], &weight = saved[1], dy = aligned(gradients[0]);
    // The residual sum's gradient. The rest of the block has finished with it, so it may be added
    // to.
    at::Tensor dx = gradients.size() > 1 ? aligned(gradients[1]) : at::Tensor();
    if (!dy.defined()) return {dx, {}, {}, {}};

    const GradientSink dweight(weight), dbias(saved[2]);
    if (dweight.total().defined()) dweight.total().addmm_(dy.t(), x);
    if (dbias.total().defined()) add_rows(dy, dbias.total());
    if (context->needs_input_grad(0)) {
      dx = !dx.defined()        ? dy.mm(weight)
           : dx.is_alias_of(dy) ? dx.addmm(dy, weight)
                                : dx.addmm_(dy, weight);
    }
    return {dx, dweight.for_autograd(), dbias.for_autograd(), {}};
  }
};

}  // namespace

Branch linear(const at::Tensor& x, const Affine& weights, bool gives_input) {
  const variable_list results =
      Linear::apply(x, weights.weight, if_defined(weights.bias), gives_input);
  return {results[0], gives_input ? results[1] : at::Tensor()};
}

}  // namespace fairtrain::ops::fused
