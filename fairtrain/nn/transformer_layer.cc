#include "fairtrain/nn/transformer_layer.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "fairtrain/ops/dense.h"
#include "fairtrain/ops/recompute.h"

namespace fairtrain::nn {

TransformerLayer::TransformerLayer(const Scope& scope, const LayerShape& shape,
                                   const TransformerDropouts& dropouts, InitStyle style,
                                   bool recompute)
    : shape_(shape), dropouts_(dropouts), recompute_(recompute) {
  if (shape.variant.is_conformer()) {
    add_conformer_blocks(scope, style);
  } else {
    blocks_.push_back(shape.variant.scores_pairs()
                          ? make_positional_attention(scope, shape, dropouts, style)
                          : make_self_attention(scope, shape, dropouts, style));
    if (shape.source_width > 0)
      blocks_.push_back(make_cross_attention(scope, shape, dropouts, style));
    blocks_.push_back(make_feed_forward(scope, shape, dropouts, style));
    if (shape.variant.kind == LayerVariant::Kind::kAdapted)
      blocks_.push_back(make_adapter(scope, shape));
  }
  trained_weights_ = scope.trained_weights();
  // The bucket scores that all layers share are named under the first layer only.
  const at::Tensor& shared = shape.bucket_scores;
  if (shared.defined() && std::ranges::none_of(trained_weights_, [&](const at::Tensor& own) {
        return own.is_same(shared);
      }))
    trained_weights_.push_back(shared);
  has_gradients_ = scope.anything_trains();
}

void TransformerLayer::add_conformer_blocks(const Scope& scope, InitStyle style) {
  const auto add_half = [&](const std::string& name) {
    blocks_.push_back(make_feed_forward(scope.child(name), shape_, dropouts_, style,
                                        {"w_1", "w_2", "layer_norm", name}));
    blocks_.back()->output_scale = 0.5;
  };
  add_half("ffn1");
  blocks_.push_back(make_positional_attention(scope, shape_, dropouts_, style));
  blocks_.push_back(make_convolution(scope, shape_));
  add_half("ffn2");
  closing_ = LayerNorm::make(scope.child("final_layer_norm"), shape_.width);
}

TransformerLayer::State TransformerLayer::operator()(const State& x, const LayerContext& context,
                                                     const Step& step,
                                                     const LayerNorm* next) const {
  const BlockRun run{context, step.training, step.kernels};
  if (step.training && (recompute_ || step.recompute)) return {.values = recomputed(x.values, run)};
  if (shape_.norm_first) return with_norms_first(x, run, next);
  return {.values = with_norms_last(x.values, run)};
}

at::Tensor TransformerLayer::recomputed(const at::Tensor& x, BlockRun run) const {
  std::vector<at::Tensor> inputs = {x};
  if (run.context.source) inputs.push_back(std::move(run.context.source->values));
  const auto layer = [this, run](const std::vector<at::Tensor>& given) {
    BlockRun again = run;
    if (again.context.source) again.context.source->values = given.back();
    return shape_.norm_first ? with_norms_first({.values = given.front()}, again, nullptr).values
                             : with_norms_last(given.front(), again);
  };
  return ops::recomputed(layer, inputs, trained_weights_);
}

TransformerLayer::State TransformerLayer::with_norms_first(State x, const BlockRun& run,
                                                           const LayerNorm* next) const {
  if (closing_) next = &*closing_;
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const Block& block = *blocks_[i];
    at::Tensor hidden =
        block.hidden(x.normed.defined() ? x.normed : block.norm(x.values), run).output;
    ops::LinearWeights ending = block.output.factored();
    if (block.output_scale != 1) {
      hidden = hidden.mul(block.output_scale);
      ending.bias = ending.bias.mul(block.output_scale);
    }
    const ops::Dropout dropout =
        run.dropout(block.has_dropout ? dropouts_.residual : 0, block.dropout_name);
    const LayerNorm* following = i + 1 < blocks_.size() ? &blocks_[i + 1]->norm : next;
    if (following == nullptr) {
      const at::Tensor output = ops::linear(hidden, ending, run.kernels);
      return {.values = ops::residual_sum(output, dropout, x.values, run.kernels)};
    }
    const auto [sum, normed] = ops::linear_residual_norm(hidden, ending, dropout, x.values,
                                                         following->affine(), run.kernels);
    x = {sum, normed};
  }
  return closing_ ? State{.values = x.normed} : x;
}

at::Tensor TransformerLayer::with_norms_last(at::Tensor x, const BlockRun& run) const {
  for (const auto& block : blocks_) {
    const auto [hidden, input] = block->hidden(x, run);
    x = ops::linear_residual_norm(hidden, block->output.factored(),
                                  run.dropout(dropouts_.residual, block->dropout_name), input,
                                  block->norm.affine(), run.kernels)
            .normed;
  }
  return x;
}

OpUses TransformerLayer::tuned_ops() const {
  OpUses uses = {{TunedOp::kLinear, {shape_.width, shape_.width}},
                 {TunedOp::kLinear, {shape_.hidden_width, shape_.width}},
                 {TunedOp::kResidualNorm, {shape_.width}, dropouts_.residual}};
  for (const auto& block : blocks_) std::ranges::copy(block->tuned_ops(), std::back_inserter(uses));
  return uses;
}

int64_t TransformerLayer::kept_by_variant() const {
  const int64_t width = shape_.width;
  // A feed-forward block more, and about ten tensors around the convolution and the closing norm.
  if (shape_.variant.is_conformer()) return 12 * width + 2 * shape_.hidden_width;
  return shape_.variant.kind == LayerVariant::Kind::kAdapted
             ? 2 * width + shape_.variant.adapter_width
             : 0;
}

ActivationBytes TransformerLayer::kept_bytes(const std::vector<int64_t>& lengths, Kernels kernels,
                                             const std::vector<int64_t>& source_lengths) const {
  const bool on_cpu = first_norm().gain.is_cpu();
  const bool loops_on_cpu = on_cpu && !shape_.batched_attention;
  // Padded attention, on a GPU without flash attention, keeps its output twice as well.
  const bool keeps_twice = loops_on_cpu || (!on_cpu && shape_.batched_attention);
  const int64_t element = first_norm().gain.element_size();
  const int64_t width = shape_.width, hidden = shape_.hidden_width;
  int64_t rows = 0, pairs = 0;
  for (const int64_t length : lengths) {
    rows += length;
    pairs += length * length;
  }

  // Kept for the backward pass: the input, keys, values and queries, the attention's output (twice
  // on a CPU), both norms' inputs, the first one's output, and the hidden layer on both sides of
  // its activation.
  const bool one_side = shape_.activation == Activation::kRelu && dropouts_.activation == 0;
  int64_t per_row = ((keeps_twice ? 9 : 8) * width + (one_side ? 1 : 2) * hidden) * element;
  // Only LibTorch's dropout on a GPU keeps its masks, at a byte for each element.
  const bool tuned_sums =
      kernels.has(TunedOp::kResidualNorm) && ops::can_fuse_residual_norm(width, dropouts_.residual);
  const bool tuned_activation = kernels.has(TunedOp::kBiasGelu) &&
                                shape_.activation == Activation::kGelu &&
                                ops::can_fuse_bias_gelu(hidden, dropouts_.activation);
  if (dropouts_.residual > 0 && !on_cpu && !tuned_sums) per_row += 2 * width;
  if (dropouts_.activation > 0 && !on_cpu && !tuned_activation) per_row += hidden;
  int64_t layer = rows * (per_row + kept_by_variant() * element);
  // Attention with a score for each pair keeps those, or else its weights.
  if (shape_.variant.scores_pairs() && !(loops_on_cpu && dropouts_.attention > 0))
    layer += pairs * shape_.heads * element;
  // Cross-attention adds its queries, its output, its norm's input and output, and the source's
  // keys and values.
  for (size_t i = 0; i < source_lengths.size(); ++i) {
    layer += ((keeps_twice ? 5 : 4) * lengths[i] + 2 * source_lengths[i]) * width * element;
    pairs += lengths[i] * source_lengths[i];
  }
  // No fused kernel of LibTorch drops attention weights on a CPU, so they are kept before and
  // after.
  if (loops_on_cpu && dropouts_.attention > 0)
    layer += 2 * pairs * shape_.heads * int64_t{sizeof(float)};

  const int64_t input = rows * width * element;
  return {layer, input};
}

}  // namespace fairtrain::nn
