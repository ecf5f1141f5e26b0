#include "fairtrain/kernels/host_swoosh.h"
#include "fairtrain/ops/fused_parts.h"
#include "fairtrain/ops/host_threads.h"
#include "fairtrain/ops/swoosh.h"

namespace fairtrain::ops::fused {
namespace {

/// The activation, or with `dy` its input's gradient.
at::Tensor run_swoosh(const at::Tensor& x, const at::Tensor& dy, const at::Tensor& factors,
                      kernels::SwooshCurve curve, bool on_host) {
  at::Tensor y = x.new_empty(x.sizes());
  const int64_t rows = x.numel() / x.size(-1);
  const auto describe = [&]<class T>(const auto& pointer) {
    return kernels::Swoosh<T>{.x = pointer(x),
                              .dy = pointer(dy),
                              .factors = pointer(factors),
                              .y = pointer(y),
                              .rows = rows,
                              .width = width_of(x),
                              .rows_per_factor = static_cast<int>(rows / x.size(0)),
                              .curve = curve};
  };
  Call call(dy.defined() ? "fairtrain::swoosh_backward" : "fairtrain::swoosh");
  if (on_host) {
    constexpr int64_t kElementsAtOnce = 1 << 14;
    const auto whole = describe.operator()<float>(
        [&](const at::Tensor& values) { return call.elements<float>(values); });
    const int64_t at_once = kernels::divide_up(kElementsAtOnce, whole.width);
    share_among_threads(kernels::divide_up(rows, at_once), [&](int64_t block) {
      kernels::swoosh_on_host(whole, block * at_once, std::min(at_once, rows - block * at_once));
    });
    return y;
  }
  with_element_type(x.scalar_type(), [&]<class T> {
    call.run(
        describe.operator()<T>([&](const at::Tensor& values) { return call.packs<T>(values); }));
  });
  return y;
}

struct SwooshFunction : torch::autograd::Function<SwooshFunction> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const std::optional<at::Tensor>& given_factors,
                            kernels::SwooshCurve curve, bool on_host) {
    const at::Tensor factors = given_factors.value_or(at::Tensor());
    context->save_for_backward({x, factors});
    context->saved_data["shift"] = double{curve.shift};
    context->saved_data["on_host"] = on_host;
    return run_swoosh(x, {}, factors, curve, on_host);
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const kernels::SwooshCurve curve{
        .shift = static_cast<float>(context->saved_data["shift"].toDouble())};
    return {run_swoosh(saved[0], aligned(gradients[0]), saved[1], curve,
                       context->saved_data["on_host"].toBool()),
            {},
            {},
            {}};
  }
};

}  // namespace

at::Tensor swoosh(const at::Tensor& x, kernels::SwooshCurve curve, const at::Tensor& factors,
                  bool on_host) {
  return SwooshFunction::apply(aligned(x), if_defined(aligned(factors)), curve, on_host);
}

}  // namespace fairtrain::ops::fused
