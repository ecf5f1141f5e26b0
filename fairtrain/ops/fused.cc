#include "fairtrain/ops/fused.h"

#include <algorithm>

#include <torch/csrc/autograd/custom_function.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/kernels/bias_gelu.h"
#include "fairtrain/kernels/ctc.h"
#include "fairtrain/kernels/launch.h"
#include "fairtrain/kernels/layer_norm.h"
#include "fairtrain/kernels/window_gelu.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::ops::fused {
namespace {

using kernels::launch;
using kernels::with_element_type;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

bool is_aligned(const at::Tensor& x) {
  return x.is_contiguous() && reinterpret_cast<uintptr_t>(x.data_ptr()) % 16 == 0;
}

/// As a kernel reads it. Only a view that autograd or a caller made needs the copy.
at::Tensor aligned(const at::Tensor& x) {
  return !x.defined() || is_aligned(x) ? x : x.clone(at::MemoryFormat::Contiguous);
}

template <class T>
T* data(const at::Tensor& x) {
  if (!x.defined()) return nullptr;
  FT_CHECK(is_aligned(x), "a kernel was given a tensor that is not aligned");
  return x.data_ptr<T>();
}

int width_of(const at::Tensor& x) { return static_cast<int>(x.size(-1)); }

template <class T>
kernels::Norm<T> norm_of(const at::Tensor& gain, const at::Tensor& shift) {
  return {data<T>(gain), data<T>(shift), width_of(gain), static_cast<float>(kNormEpsilon)};
}

kernels::Moments* moments_in(const at::Tensor& pairs) {
  return reinterpret_cast<kernels::Moments*>(data<float>(pairs));
}

at::Tensor new_floats(const at::Tensor& beside, at::IntArrayRef shape) {
  return beside.new_empty(shape, at::kFloat);
}

kernels::Mask mask_of(const Dropout& dropout) {
  return {dropout.key.bits(), static_cast<uint32_t>(std::lround(dropout.probability * 65536))};
}

void save_mask(AutogradContext* context, kernels::Mask mask) {
  context->saved_data["seed"] = static_cast<int64_t>(mask.seed);
  context->saved_data["threshold"] = int64_t{mask.threshold};
}

kernels::Mask saved_mask(AutogradContext* context) {
  return {static_cast<uint64_t>(context->saved_data["seed"].toInt()),
          static_cast<uint32_t>(context->saved_data["threshold"].toInt())};
}

struct BiasGelu : torch::autograd::Function<BiasGelu> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& bias,
                            kernels::Mask mask) {
    context->save_for_backward({x, bias});
    save_mask(context, mask);
    at::Tensor y = x.new_empty(x.sizes());
    with_element_type(x.scalar_type(), [&]<class T> {
      launch(
          kernels::BiasGelu<T>{data<T>(x), data<T>(bias), data<T>(y), x.size(0), width_of(x), mask},
          x.device());
    });
    return y;
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor &x = saved[0], &bias = saved[1];
    const at::Tensor dy = aligned(gradients[0]), dx = x.new_empty(x.sizes());
    const at::Tensor partials =
        new_floats(x, {kernels::divide_up(x.size(0), kernels::kBlockRows), x.size(1)});
    with_element_type(x.scalar_type(), [&]<class T> {
      launch(kernels::BiasGeluBackward<T>{data<T>(x), data<T>(bias), data<T>(dy), data<T>(dx),
                                          data<float>(partials), x.size(0), width_of(x),
                                          saved_mask(context)},
             x.device());
    });
    return {dx, partials.sum(0).to(x.scalar_type()), {}};
  }
};

struct ResidualNorm : torch::autograd::Function<ResidualNorm> {
  static variable_list forward(AutogradContext* context, const at::Tensor& x,
                               const at::Tensor& bias, const at::Tensor& residual,
                               const at::Tensor& gain, const at::Tensor& shift,
                               kernels::Mask mask) {
    const at::Tensor sum = x.new_empty(x.sizes()), y = x.new_empty(x.sizes());
    const at::Tensor moments = new_floats(x, {x.size(0), 2});
    with_element_type(x.scalar_type(), [&]<class T> {
      launch(kernels::ResidualNorm<T>{data<T>(x), data<T>(bias), data<T>(residual), data<T>(sum),
                                      data<T>(y), moments_in(moments), norm_of<T>(gain, shift),
                                      x.size(0), mask},
             x.device());
    });
    context->set_materialize_grads(false);
    context->save_for_backward({sum, moments, gain});
    save_mask(context, mask);
    return {sum, y};
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor &sum = saved[0], &moments = saved[1], &gain = saved[2];
    const kernels::Mask mask = saved_mask(context);
    const at::Tensor dsum = aligned(gradients[0]), dy = aligned(gradients[1]);
    const at::Tensor dresidual = sum.new_empty(sum.sizes());
    const at::Tensor dx = mask.threshold > 0 ? sum.new_empty(sum.sizes()) : at::Tensor();
    const at::Tensor partials =
        new_floats(sum, {kernels::divide_up(sum.size(0), kernels::kBlockRows), 3, sum.size(1)});
    with_element_type(sum.scalar_type(), [&]<class T> {
      launch(kernels::ResidualNormBackward<T>{data<T>(sum), moments_in(moments), data<T>(gain),
                                              data<T>(dy), data<T>(dsum), data<T>(dresidual),
                                              data<T>(dx), data<float>(partials), sum.size(0),
                                              width_of(sum), mask},
             sum.device());
    });
    const at::Tensor totals = partials.sum(0).to(sum.scalar_type());
    return {dx.defined() ? dx : dresidual, totals[0], dresidual, totals[1], totals[2], {}};
  }
};

/// The gradient is computed with the loss, so the lattice need not be kept.
struct CtcLoss : torch::autograd::Function<CtcLoss> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& log_probabilities,
                            const std::vector<int64_t>& frames, const Padded& targets,
                            bool zero_infinity) {
    const at::Device device = log_probabilities.device();
    const at::Tensor labels = aligned(targets.values), counts = upload(targets.lengths, device);
    const at::Tensor starts = upload(starts_of(frames), device);
    const at::Tensor owner = upload(owners(frames), device);
    const int64_t rows = log_probabilities.size(0);
    const int64_t most_states = 2 * std::ranges::max(targets.lengths) + 1;
    const at::Tensor paths = new_floats(log_probabilities, {2, rows, most_states});
    const at::Tensor losses = new_floats(log_probabilities, {std::ssize(frames)});
    const kernels::CtcLattice lattice{.log_probabilities = data<float>(log_probabilities),
                                      .labels = data<int64_t>(labels),
                                      .label_counts = data<int64_t>(counts),
                                      .starts = data<int64_t>(starts),
                                      .paths = data<float>(paths),
                                      .losses = data<float>(losses),
                                      .utterances = std::ssize(frames),
                                      .frames = rows,
                                      .symbols = log_probabilities.size(1),
                                      .label_stride = labels.size(1),
                                      .most_states = most_states};
    const at::Tensor gradient = log_probabilities.new_zeros(log_probabilities.sizes());
    launch(kernels::CtcPaths{lattice}, device);
    launch(
        kernels::CtcGradient{lattice, data<int64_t>(owner), data<float>(gradient), zero_infinity},
        device);
    context->save_for_backward({gradient});
    return (zero_infinity ? losses.masked_fill(losses.isinf(), 0) : losses).sum();
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    return {context->get_saved_variables()[0].mul(gradients[0]), {}, {}, {}};
  }
};

}  // namespace

bool applies(Kernels kernels, const at::Tensor& row, const Dropout& dropout) {
  // A mask cannot drop everything.
  return kernels == Kernels::kFused && row.size(0) % kernels::kPack == 0 &&
         mask_of(dropout).threshold < 65536;
}

bool wants_gradient(at::TensorList tensors) {
  return at::GradMode::is_enabled() && std::ranges::any_of(tensors, &at::Tensor::requires_grad);
}

at::Tensor bias_gelu(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout) {
  return BiasGelu::apply(aligned(x), aligned(bias), mask_of(dropout));
}

NormedSum residual_norm(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout,
                        const at::Tensor& residual, const Affine& norm) {
  const variable_list results =
      ResidualNorm::apply(aligned(x), aligned(bias), aligned(residual), aligned(norm.scale),
                          aligned(norm.shift), mask_of(dropout));
  return {results[0], results[1]};
}

at::Tensor norm_gelu(const at::Tensor& x, const Affine& norm) {
  at::Tensor y = aligned(x);
  const at::Tensor gain = aligned(norm.scale), shift = aligned(norm.shift);
  with_element_type(y.scalar_type(), [&]<class T> {
    launch(kernels::NormGelu<T>{data<T>(y), norm_of<T>(gain, shift), y.size(0)}, y.device());
  });
  return y;
}

at::Tensor window_gelu(const at::Tensor& windows, const at::Tensor& weights,
                       const at::Tensor& owners, int64_t taps, at::ScalarType dtype) {
  const at::Tensor factors = aligned(weights);
  at::Tensor y = windows.new_empty({windows.size(0) * windows.size(1), weights.size(2)}, dtype);
  with_element_type(dtype, [&]<class T> {
    launch(kernels::WindowGelu<T>{.windows = data<float>(windows),
                                  .weights = data<float>(factors),
                                  .owners = data<int64_t>(owners),
                                  .y = data<T>(y),
                                  .count = windows.size(0),
                                  .per_block = static_cast<int>(windows.size(1)),
                                  .width = width_of(windows),
                                  .taps = static_cast<int>(taps),
                                  .channels = width_of(y)},
           y.device());
  });
  return y;
}

at::Tensor ctc_loss(const Packed& log_probabilities, const Padded& targets, bool zero_infinity) {
  return CtcLoss::apply(aligned(log_probabilities.values), log_probabilities.lengths, targets,
                        zero_infinity);
}

}  // namespace fairtrain::ops::fused
