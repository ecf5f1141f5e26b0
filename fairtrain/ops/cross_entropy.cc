#include "fairtrain/ops/cross_entropy.h"

#include <algorithm>
#include <array>

#include <ATen/ops/log_softmax.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/custom_function.h>

#include "fairtrain/ops/product.h"

namespace fairtrain::ops {
namespace {

/// On a CPU the logits should stay in the cache. On a GPU the launches should be few.
int64_t logit_rows_at_once(int64_t symbols, at::Device device) {
  return std::max<int64_t>((device.is_cpu() ? 1 << 21 : 1 << 26) / symbols / 64 * 64, 256);
}

/// One visit to all the rows' logits, a few rows at a time.
struct LogitSweep {
  at::Tensor x;
  Affine output;
  at::Tensor targets;
  CrossEntropyOptions options;

  struct Result {
    CrossEntropy sums;
    std::array<at::Tensor, 3> gradients;  ///< Of x, the weight and the bias.
  };

  /// With `differentiates`, also gives the gradients of the loss times `scale`, which may be
  /// undefined.
  Result run(bool differentiates, const at::Tensor& scale = {}) const {
    const c10::NoGradGuard no_history;
    const int64_t rows = x.size(0), symbols = output.weight.size(0);
    const int64_t at_once =
        options.rows_at_once > 0 ? options.rows_at_once : logit_rows_at_once(symbols, x.device());
    // The smoothed target gives every symbol the first probability, and its own symbol the second
    // too.
    const double of_others = options.smoothing / static_cast<double>(symbols - 1),
                 of_target = 1 - options.smoothing - of_others;
    const auto zero = [&] { return x.new_zeros({}, at::kFloat); };
    Result result{.sums = {zero(), zero(), zero()}};
    auto& [dx, dweight, dbias] = result.gradients;
    if (differentiates) {
      dx = x.new_empty(x.sizes());
      if (output.weight.requires_grad()) dweight = x.new_zeros(output.weight.sizes());
      if (output.bias.defined()) dbias = x.new_zeros({symbols});
    }
    // On a CPU fresh memory for of_others few rows would cost as much as their softmax.
    const at::Tensor all_logits = x.new_empty({std::min(at_once, rows), symbols}),
                     all_scores = x.new_empty(all_logits.sizes(), at::kFloat);
    for (int64_t first = 0; first < rows; first += at_once) {
      const int64_t count = std::min(at_once, rows - first);
      const at::Tensor some = x.narrow(0, first, count),
                       wanted = targets.narrow(0, first, count).unsqueeze(1);
      at::Tensor logits = all_logits.narrow(0, 0, count), scores = all_scores.narrow(0, 0, count);
      if (output.bias.defined()) logits.copy_(output.bias);
      multiply_into(logits, some, output.weight.t(), /*adds=*/output.bias.defined());
      at::log_softmax_out(scores, logits, 1, at::kFloat);
      result.sums.nll_loss.sub_(scores.gather(1, wanted).sum());
      if (of_others > 0) result.sums.loss.sub_(scores.sum(), of_others);
      if (options.counts_correct)
        result.sums.correct.add_(scores.argmax(1, /*keepdim=*/true).eq(wanted).sum());
      if (!differentiates) continue;
      // The gradient is the predicted distribution less the smoothed target's.
      scores.exp_();
      if (of_others > 0) scores.sub_(of_others);
      scores.scatter_(1, wanted, scores.gather(1, wanted).sub_(of_target));
      if (scale.defined()) scores.mul_(scale);
      const at::Tensor dlogits = x.scalar_type() == at::kFloat ? scores : logits.copy_(scores);
      multiply_into(dx.narrow(0, first, count), dlogits, output.weight, /*adds=*/false);
      if (dweight.defined()) multiply_into(dweight, dlogits.t(), some, /*adds=*/true);
      if (dbias.defined()) dbias.add_(dlogits.sum(0));
    }
    result.sums.loss.add_(result.sums.nll_loss, of_target);
    return result;
  }
};

/// The gradients are computed with the loss, which saves computing the logits twice. Not so in
/// fp16, where small ones would vanish without the loss scale that only the backward pass brings.
struct LinearCrossEntropy : torch::autograd::Function<LinearCrossEntropy> {
  using Tensors = torch::autograd::variable_list;

  static Tensors forward(torch::autograd::AutogradContext* context, const at::Tensor& x,
                         const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                         const at::Tensor& targets, CrossEntropyOptions options) {
    const LogitSweep sweep{x, {weight, bias.value_or(at::Tensor())}, targets, options};
    const bool with_gradients = x.scalar_type() != at::kHalf;
    const auto [sums, gradients] = sweep.run(with_gradients);
    context->save_for_backward(with_gradients ? Tensors(gradients.begin(), gradients.end())
                                              : Tensors{x, weight, sweep.output.bias, targets});
    context->saved_data["smoothing"] = options.smoothing;
    context->saved_data["rows at once"] = options.rows_at_once;
    context->mark_non_differentiable({sums.nll_loss, sums.correct});
    return {sums.loss, sums.nll_loss, sums.correct};
  }

  static Tensors backward(torch::autograd::AutogradContext* context, Tensors incoming) {
    Tensors saved = context->get_saved_variables();
    if (saved[0].scalar_type() == at::kHalf) {
      const CrossEntropyOptions options{
          .smoothing = context->saved_data["smoothing"].toDouble(),
          .rows_at_once = context->saved_data["rows at once"].toInt()};
      std::ranges::copy(LogitSweep{saved[0], {saved[1], saved[2]}, saved[3], options}
                            .run(true, incoming[0])
                            .gradients,
                        saved.begin());
    } else {
      for (const at::Tensor& gradient : saved) {
        if (gradient.defined()) gradient.mul_(incoming[0]);
      }
    }
    return {saved[0], saved[1], saved[2], {}, {}};
  }
};

}  // namespace

CrossEntropy linear_cross_entropy(const at::Tensor& x, const Affine& output,
                                  const at::Tensor& targets, const CrossEntropyOptions& options) {
  if (!wants_gradient({x, output.weight, output.bias}))
    return LogitSweep{x, output, targets, options}.run(false).sums;
  const auto sums = LinearCrossEntropy::apply(
      x, output.weight, output.bias.defined() ? std::optional(output.bias) : std::nullopt, targets,
      options);
  return {sums[0], sums[1], sums[2]};
}

int64_t cross_entropy_bytes(int64_t rows, int64_t width, int64_t symbols, const Runtime& runtime) {
  const auto element = static_cast<int64_t>(c10::elementSize(runtime.dtype));
  const int64_t logits = std::min(rows, logit_rows_at_once(symbols, runtime.device)) * symbols;
  // LibTorch widens bf16 logits before their softmax.
  const int64_t in_fp32 = runtime.dtype == at::kBFloat16 ? 2 : 1;
  return logits * (element + in_fp32 * int64_t{sizeof(float)}) + (rows + symbols) * width * element;
}

}  // namespace fairtrain::ops
