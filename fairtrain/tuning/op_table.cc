#include "fairtrain/tuning/op_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include <ATen/OpMathType.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ctc_loss.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/attention.h"
#include "fairtrain/ops/bias_gelu.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/ops/first_convolution.h"
#include "fairtrain/ops/lattice.h"
#include "fairtrain/ops/linear.h"
#include "fairtrain/ops/norm_gelu.h"
#include "fairtrain/ops/residual_norm.h"
#include "fairtrain/ops/strided_convolution.h"
#include "fairtrain/ops/swoosh.h"
#include "fairtrain/optim/adam.h"
#include "fairtrain/tuning/exact_attention.h"

namespace fairtrain::tuning {
namespace {

/// An odd number of rows, so that no kernel's blocks divide it.
int64_t rows_for(int64_t elements, int64_t width) {
  constexpr int64_t kFewestRows = 37;
  return std::max(elements / width / 2 * 2 + 1, kFewestRows);
}

/// Cuts `frames` frames into utterances: as long as 15 s of speech, as short as one frame, and on
/// either side of a tile's edge.
std::vector<int64_t> utterance_lengths(int64_t frames) {
  constexpr std::array<int64_t, 8> kPattern{749, 1, 330, 128, 129, 517, 640, 37};
  std::vector<int64_t> lengths;
  for (int64_t left = frames; left > 0; left -= lengths.back()) {
    // Even a few frames make several utterances.
    lengths.push_back(std::min({kPattern[lengths.size() % kPattern.size()], frames * 3 / 4, left}));
  }
  return lengths;
}

Input activation(std::string name, at::IntArrayRef shape, const Runtime& runtime) {
  return {std::move(name), at::randn(shape, runtime.options())};
}

/// A random weight, scaled so that a product with it keeps an activation's size.
Input weight(std::string name, at::IntArrayRef shape, const Runtime& runtime) {
  const at::Tensor values = at::randn(shape, runtime.options());
  return {std::move(name), values.div_(std::sqrt(values[0].numel())), Input::Kind::kWeight};
}

ops::Dropout dropout_for(const OpUse& use, int64_t rows) {
  return {use.dropout, ops::Noise(rows, RandomKey(1))};
}

/// `x`, after the dropout of our kernels.
at::Tensor dropped_as_tuned(const at::Tensor& x, const ops::Dropout& dropout) {
  if (dropout.probability == 0) return x;
  return x.mul(ops::fused_dropout_factors(dropout, x.size(1)).to(x.options()));
}

/// Completes a workload from one function that takes the kernels. Unless the workload has another
/// exact form, that is the reference.
Workload with_forms(Workload workload, const OpUse& use,
                    const std::function<Tensors(const Tensors&, Kernels)>& op) {
  workload.tuned = [op, only = Kernels().with(use.op)](const Tensors& t) { return op(t, only); };
  workload.reference = [op](const Tensors& t) { return op(t, Kernels::reference()); };
  if (!workload.exact) workload.exact = workload.reference;
  return workload;
}

Workload first_convolution_workload(const OpUse& use, const Runtime& runtime, int64_t elements) {
  const int64_t channels = use.sizes.at(0), kernel = use.sizes.at(1), stride = use.sizes.at(2);
  const int64_t hop = use.sizes.at(3);
  std::vector<int64_t> samples = utterance_lengths(rows_for(elements, channels * hop / stride));
  // Each utterance has enough windows for a variance, and ends within a block.
  for (int64_t& length : samples) length = length * hop + 8 * kernel + 3;
  const at::Tensor audio = at::randn({std::ssize(samples), std::ranges::max(samples)},
                                     runtime.options().dtype(at::kFloat));
  const ops::Windows windows = ops::cut_windows({audio, samples}, kernel, stride, hop);
  return with_forms(
      {.inputs = {weight("weight", {channels, 1, kernel}, runtime),
                  weight("gain", {channels}, runtime), weight("shift", {channels}, runtime)},
       .outputs = {"output"}},
      use, [=](const Tensors& t, Kernels kernels) {
        return Tensors{ops::convolve_normalize_gelu(windows, t[0], {t[1], t[2]}, kernels)};
      });
}

Workload strided_convolution_workload(const OpUse& use, const Runtime& runtime, int64_t elements) {
  const int64_t inputs = use.sizes.at(0), outputs = use.sizes.at(1), kernel = use.sizes.at(2);
  const int64_t stride = use.sizes.at(3);
  // This op holds few tensors, and in training it has more rows than any other op.
  const int64_t rows = stride * rows_for(2 * elements, std::max(stride * inputs, outputs));
  return with_forms({.inputs = {activation("input", {rows, inputs}, runtime),
                                weight("weight", {outputs, inputs, kernel}, runtime)},
                     .outputs = {"output"}},
                    use, [=](const Tensors& t, Kernels kernels) {
                      return Tensors{ops::strided_convolution(t[0], t[1], stride, kernels)};
                    });
}

Workload norm_gelu_workload(const OpUse& use, const Runtime& runtime, int64_t elements) {
  const int64_t channels = use.sizes.at(0);
  return with_forms(
      {.inputs = {activation("input", {rows_for(elements, channels), channels}, runtime),
                  weight("bias", {channels}, runtime), weight("gain", {channels}, runtime),
                  weight("shift", {channels}, runtime)},
       .outputs = {"output"}},
      use, [](const Tensors& t, Kernels kernels) {
        return Tensors{ops::norm_gelu(t[0], t[1], {t[2], t[3]}, kernels)};
      });
}

Workload linear_workload(const OpUse& use, const Runtime& runtime, int64_t elements) {
  const int64_t inputs = use.sizes.at(0), outputs = use.sizes.at(1);
  const int64_t rows = rows_for(elements, std::max(inputs, outputs));
  return with_forms(
      {.inputs = {activation("input", {rows, inputs}, runtime),
                  weight("weight", {outputs, inputs}, runtime), weight("bias", {outputs}, runtime)},
       .outputs = {"output", "residual"}},
      use, [](const Tensors& t, Kernels kernels) {
        const ops::Branch branch = ops::linear_branch(t[0], {t[1], t[2]}, kernels);
        return Tensors{branch.output, branch.input};
      });
}

Workload bias_gelu_workload(const OpUse& use, const Runtime& runtime, int64_t elements) {
  const int64_t width = use.sizes.at(0), rows = rows_for(elements, width);
  const ops::Dropout dropout = dropout_for(use, rows);
  const auto exact = [=](const Tensors& t) {
    return Tensors{dropped_as_tuned(at::gelu(t[0].add(t[1])), dropout)};
  };
  return with_forms(
      {.inputs = {activation("input", {rows, width}, runtime), weight("bias", {width}, runtime)},
       .outputs = {"output"},
       .exact = exact},
      use, [=](const Tensors& t, Kernels kernels) {
        return Tensors{ops::bias_gelu(t[0], t[1], dropout, kernels)};
      });
}

/// The op's switch also covers the sum without a norm, which is a kernel of its own.
Workload residual_norm_workload(const OpUse& use, const Runtime& runtime, int64_t elements) {
  // This op holds twice as many tensors as the other ops.
  const int64_t width = use.sizes.at(0), rows = rows_for(elements / 2, width);
  const ops::Dropout dropout = dropout_for(use, rows);
  const auto exact = [=](const Tensors& t) {
    const at::Tensor sum = t[2].add(dropped_as_tuned(t[0].add(t[1]), dropout));
    return Tensors{t[2].add(dropped_as_tuned(t[0], dropout)), sum,
                   ops::layer_norm(sum, {t[3], t[4]})};
  };
  return with_forms(
      {.inputs = {activation("input", {rows, width}, runtime), weight("bias", {width}, runtime),
                  activation("residual", {rows, width}, runtime), weight("gain", {width}, runtime),
                  weight("shift", {width}, runtime)},
       .outputs = {"sum without a norm", "sum", "normed sum"},
       .exact = exact},
      use, [=](const Tensors& t, Kernels kernels) {
        // The plain sum goes first, because residual_norm() may overwrite the input.
        const at::Tensor plain = ops::residual_sum(t[0], dropout, t[2], kernels);
        const ops::NormedSum both =
            ops::residual_norm(t[0], t[1], dropout, t[2], {t[3], t[4]}, kernels);
        return Tensors{plain, both.sum, both.normed};
      });
}

Workload attention_workload(const OpUse& use, const Runtime& runtime, int64_t elements) {
  const int64_t heads = use.sizes.at(0), head_width = use.sizes.at(1);
  // The exact form keeps every score: for each head and frame, as many as an utterance has frames.
  const int64_t rows = rows_for(elements, heads * std::max<int64_t>(3 * head_width, 192));
  const ops::Boundaries boundaries(utterance_lengths(rows), runtime.device);
  const ops::Dropout dropout = dropout_for(use, rows);
  const Input kvq = activation("keys, values and queries", {rows, 3, heads, head_width}, runtime);
  // With flat scores a long utterance's output would be too small for a fault in it to show.
  kvq.values.mul_(1.6);

  const auto attend = [=](const Tensors& t, Kernels kernels) {
    return Tensors{ops::self_attention(t[0], boundaries, {.dropout = dropout}, kernels)};
  };
  const auto exact = [=](const Tensors& t) {
    const auto tuned = [&](const at::Tensor& probe) {
      return attend({probe.to(runtime.dtype)}, Kernels().with(TunedOp::kAttention)).front();
    };
    return Tensors{exact_attention(t[0], boundaries.lengths, dropout.probability, tuned)};
  };
  return with_forms({.inputs = {kvq}, .outputs = {"output"}, .exact = exact}, use, attend);
}

Workload ctc_workload(const OpUse& use, const Runtime& runtime, int64_t elements) {
  // CTC's memory is in the lattice, which has some hundred states for each frame.
  const int64_t symbols = use.sizes.at(0);
  const int64_t rows = rows_for(elements, std::max<int64_t>(symbols, 4096));
  const std::vector<int64_t> frames = utterance_lengths(rows);
  Padded targets;
  for (const int64_t length : frames) targets.lengths.push_back((length + 3) / 4);
  targets.values = at::randint(1, symbols, {std::ssize(frames), std::ranges::max(targets.lengths)},
                               runtime.options().dtype(at::kLong));

  // The reference computes in fp32 whatever it is given.
  const auto exact = [=](const Tensors& t) {
    Tensors losses = t[0].log_softmax(1).split_with_sizes(frames);
    for (int64_t i = 0; i < std::ssize(losses); ++i) {
      losses[i] = at::ctc_loss(losses[i].unsqueeze(1), targets.values.narrow(0, i, 1),
                               at::IntArrayRef(frames[i]), at::IntArrayRef(targets.lengths[i]),
                               /*blank=*/0, at::Reduction::None);
    }
    return Tensors{at::cat(losses).sum()};
  };
  return with_forms(
      {.inputs = {activation("logits", {rows, symbols}, runtime)},
       .outputs = {"loss"},
       .exact = exact},
      use, [=](const Tensors& t, Kernels kernels) {
        return Tensors{ops::ctc_loss({t[0], frames}, targets, /*zero_infinity=*/true, kernels)};
      });
}

Workload swoosh_workload(const OpUse& use, const Runtime& runtime, int64_t elements) {
  constexpr int64_t kUtterances = 3;
  const int64_t width = use.sizes.at(0);
  const Input x =
      activation("input", {kUtterances, rows_for(elements / kUtterances, width), width}, runtime);
  x.values.mul_(4);
  const at::Tensor factors = at::randn({kUtterances, width}, runtime.options());
  const auto exact = [=](const Tensors& t) {
    return Tensors{ops::swoosh_reference(t[0], ops::kSwooshL, factors),
                   ops::swoosh_reference(t[0], ops::kSwooshR)};
  };
  return with_forms({.inputs = {x}, .outputs = {"SwooshL with dropout", "SwooshR"}, .exact = exact},
                    use, [=](const Tensors& t, Kernels kernels) {
                      return Tensors{ops::swoosh(t[0], ops::kSwooshL, kernels, factors),
                                     ops::swoosh(t[0], ops::kSwooshR, kernels)};
                    });
}

/// Sums one set of random arcs twice: as whole lattices, and as narrow bands along the diagonal.
Workload lattice_workload(const OpUse& use, const Runtime& runtime, int64_t elements) {
  constexpr int64_t kBand = 5;
  const std::vector<int64_t> frames = utterance_lengths(rows_for(elements, 4096));
  const int64_t longest = std::ranges::max(frames);
  std::vector<int64_t> symbols, starts;
  for (const int64_t length : frames) {
    symbols.push_back(length / 4);
    for (int64_t t = 0; t < longest; ++t)
      starts.push_back(std::max<int64_t>(std::min(t / 4, symbols.back() + 1 - kBand), 0));
  }
  const std::vector<int64_t> shape{std::ssize(frames), longest, longest / 4 + kBand};
  const at::Tensor band_starts = upload(starts, runtime.device).view({-1, longest});
  return with_forms(
      {.inputs = {activation("symbol arcs", shape, runtime),
                  activation("blank arcs", shape, runtime)},
       .outputs = {"losses", "losses in bands"}},
      use, [=](const Tensors& t, Kernels kernels) {
        const at::ScalarType wide = at::toOpMathType(t[0].scalar_type());
        const at::Tensor symbol_arcs = t[0].to(wide), blank_arcs = t[1].to(wide);
        return Tensors{
            ops::sum_lattice({symbol_arcs, blank_arcs, {}, frames, symbols}, kernels).losses,
            ops::sum_lattice({symbol_arcs.narrow(2, 0, kBand), blank_arcs.narrow(2, 0, kBand),
                              band_starts, frames, symbols},
                             kernels)
                .losses};
      });
}

/// Adam in the middle of a run. Its numbers are so large that a fault in any term shows.
struct AdamCase {
  static constexpr optim::AdamOptions kOptions{
      .beta1 = 0.9, .beta2 = 0.98, .epsilon = 0.05, .weight_decay = 0.1};
  static constexpr double kGradientFactor = 0.3;
  static constexpr double kRate = 0.5;
  static constexpr int64_t kStep = 10;

  at::Tensor master;
  at::Tensor gradients;  ///< In the model's precision.
  at::Tensor mean;
  at::Tensor mean_square;

  /// Each call of the form is a step of an optimizer that starts from this state.
  Workload::Form form(const Runtime& runtime, Kernels kernels) const {
    const auto parameters = std::make_shared<Parameters>(runtime);
    parameters->root().add("weight", {master.size(0)}, Init::constant(0));
    parameters->allocate({{"weight", master}}, RandomKey(0));
    parameters->begin_update(0);
    const auto adam = std::make_shared<optim::Adam>(
        kOptions, OptimizerContext{*parameters, parameters->extent(), kernels});
    const Extent used{0, master.size(0)};
    used.of(parameters->gradients()).copy_(gradients);
    used.of(adam->slots()[0].values).copy_(mean);
    used.of(adam->slots()[1].values).copy_(mean_square);
    adam->steps() = {kStep - 1};
    return [=](const Tensors& /*inputs*/) {
      adam->step(kGradientFactor, kRate);
      return Tensors{used.of(parameters->master()), used.of(parameters->weights()),
                     used.of(adam->slots()[0].values), used.of(adam->slots()[1].values)};
    };
  }

  Tensors exact_step() const {
    const auto [beta1, beta2, epsilon, weight_decay] = kOptions;
    const at::Tensor gradient = gradients.to(at::kDouble).mul(kGradientFactor);
    const at::Tensor first = mean.to(at::kDouble).lerp(gradient, 1 - beta1);
    const at::Tensor second = mean_square.to(at::kDouble).lerp(gradient.square(), 1 - beta2);
    const double step_size =
        kRate * std::sqrt(1 - std::pow(beta2, kStep)) / (1 - std::pow(beta1, kStep));
    const at::Tensor weights = master.to(at::kDouble)
                                   .mul(1 - kRate * weight_decay)
                                   .addcdiv(first, second.sqrt().add(epsilon), -step_size);
    return {weights, weights, first, second};
  }
};

Workload adam_workload(const OpUse& /*use*/, const Runtime& runtime, int64_t elements) {
  // Each form has four buffers of its own, in fp32.
  const auto draw = [&] {
    return at::randn({rows_for(elements, 4)}, runtime.options().dtype(at::kFloat));
  };
  const AdamCase start{draw(), draw().to(runtime.dtype), draw(), draw().square_().add_(0.1)};
  return {.outputs = {"master weight", "weight", "mean", "mean square"},
          .tuned = start.form(runtime, Kernels().with(TunedOp::kAdam)),
          .reference = start.form(runtime, Kernels::reference()),
          .exact = [=](const Tensors& /*inputs*/) { return start.exact_step(); }};
}

bool tuned_form_serves(const OpUse& use, const Runtime& runtime) {
  const std::vector<int64_t>& sizes = use.sizes;
  switch (use.op) {
    case TunedOp::kFirstConvolution:
      return ops::can_fuse_first_convolution(sizes.at(0));
    case TunedOp::kStridedConvolution:
      return ops::can_fuse_strided_convolution(sizes.at(2), sizes.at(3));
    case TunedOp::kNormGelu:
      return ops::can_fuse_norm_gelu(sizes.at(0));
    case TunedOp::kLinear:
      return ops::can_fuse_linear(sizes.at(1));
    case TunedOp::kBiasGelu:
      return ops::can_fuse_bias_gelu(sizes.at(0), use.dropout);
    case TunedOp::kResidualNorm:
      return ops::can_fuse_residual_norm(sizes.at(0), use.dropout);
    case TunedOp::kAttention:
      return ops::can_fuse_attention(runtime.device, runtime.dtype, sizes.at(1));
    case TunedOp::kSwoosh:
      return ops::can_fuse_swoosh(sizes.at(0));
    case TunedOp::kLattice:
    case TunedOp::kCtc:
    case TunedOp::kAdam:
      break;
  }
  return true;
}

}  // namespace

OpTable builtin_op_table() {
  return {{TunedOp::kFirstConvolution, {tuned_form_serves, first_convolution_workload}},
          {TunedOp::kStridedConvolution, {tuned_form_serves, strided_convolution_workload}},
          {TunedOp::kNormGelu, {tuned_form_serves, norm_gelu_workload}},
          {TunedOp::kLinear, {tuned_form_serves, linear_workload}},
          {TunedOp::kBiasGelu, {tuned_form_serves, bias_gelu_workload}},
          {TunedOp::kResidualNorm, {tuned_form_serves, residual_norm_workload}},
          {TunedOp::kAttention, {tuned_form_serves, attention_workload}},
          {TunedOp::kCtc, {tuned_form_serves, ctc_workload}},
          {TunedOp::kAdam, {tuned_form_serves, adam_workload}},
          {TunedOp::kSwoosh, {tuned_form_serves, swoosh_workload}},
          {TunedOp::kLattice, {tuned_form_serves, lattice_workload}}};
}

}  // namespace fairtrain::tuning
