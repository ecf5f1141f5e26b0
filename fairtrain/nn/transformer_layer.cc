#include "fairtrain/nn/transformer_layer.h"

#include "fairtrain/ops/dense.h"
#include "fairtrain/ops/recompute.h"

namespace fairtrain::nn {

TransformerLayer::TransformerLayer(const Scope& scope, const TransformerShape& shape,
                                   const TransformerDropouts& dropouts, InitStyle style,
                                   bool recompute)
    : shape_(shape), dropouts_(dropouts), recompute_(recompute) {
  const int64_t width = shape.width, hidden = shape.hidden_width;
  const auto weight = [&](Init plain) {
    return style == InitStyle::kBert ? Init::normal(0.02) : plain;
  };
  const auto bias = [&](int64_t inputs) {
    return style == InitStyle::kBert ? Init::constant(0) : fan_in_uniform(inputs);
  };
  const Scope attention = scope.child("self_attn");
  keys_values_queries_ = {
      .weight = attention.add_stacked({"k_proj.weight", "v_proj.weight", "q_proj.weight"},
                                      {width, width}, weight(xavier_uniform(width, 3 * width))),
      .bias = attention.add_stacked({"k_proj.bias", "v_proj.bias", "q_proj.bias"}, {width},
                                    bias(width))};
  for (const char* name : {"v_proj", "q_proj"}) attention.list_last(name);
  attention_output_ =
      Linear::make(attention.child("out_proj"), width, width, weight(xavier_uniform(width, width)));
  attention_norm_ = LayerNorm::make(scope.child("self_attn_layer_norm"), width);
  expand_ =
      Linear::make(scope.child("fc1"), width, hidden, weight(fan_in_uniform(width)), bias(width));
  contract_ =
      Linear::make(scope.child("fc2"), hidden, width, weight(fan_in_uniform(hidden)), bias(hidden));
  feed_forward_norm_ = LayerNorm::make(scope.child("final_layer_norm"), width);
}

TransformerLayer::State TransformerLayer::operator()(const State& x,
                                                     const ops::Boundaries& boundaries,
                                                     const ops::Noise& noise, const Step& step,
                                                     const LayerNorm* next) const {
  const Run run{boundaries, noise, step.training, step.kernels};
  if (step.training && (recompute_ || step.recompute)) {
    const auto block = [this, run](const at::Tensor& input) {
      return shape_.norm_first ? with_norms_first({.values = input}, run, nullptr).values
                               : with_norms_last(input, run);
    };
    return {.values = ops::recomputed(block, x.values, weights())};
  }
  if (shape_.norm_first) return with_norms_first(x, run, next);
  return {.values = with_norms_last(x.values, run)};
}

TransformerLayer::State TransformerLayer::with_norms_first(const State& x, const Run& run,
                                                           const LayerNorm* next) const {
  const at::Tensor mixed =
      attend(x.normed.defined() ? x.normed : attention_norm_(x.values), run).output;
  const ops::NormedSum middle = ops::linear_residual_norm(
      mixed, attention_output_.affine(), run.dropout(dropouts_.residual, "attention output"),
      x.values, feed_forward_norm_.affine(), run.kernels);

  const at::Tensor hidden = expand(middle.normed, run).output;
  const ops::Dropout dropout = run.dropout(dropouts_.residual, "output");
  if (next == nullptr) {
    const at::Tensor output = ops::linear(hidden, contract_.affine(), run.kernels);
    return {.values = ops::residual_sum(output, dropout, middle.sum, run.kernels)};
  }
  const auto [sum, normed] = ops::linear_residual_norm(hidden, contract_.affine(), dropout,
                                                       middle.sum, next->affine(), run.kernels);
  return {sum, normed};
}

at::Tensor TransformerLayer::with_norms_last(const at::Tensor& x, const Run& run) const {
  const auto finish = [&](const ops::Branch& branch, const Linear& linear, const LayerNorm& norm,
                          std::string_view name) {
    return ops::linear_residual_norm(branch.output, linear.affine(),
                                     run.dropout(dropouts_.residual, name), branch.input,
                                     norm.affine(), run.kernels)
        .normed;
  };
  const at::Tensor middle =
      finish(attend(x, run), attention_output_, attention_norm_, "attention output");
  return finish(expand(middle, run), contract_, feed_forward_norm_, "output");
}

ops::Branch TransformerLayer::attend(const at::Tensor& x, const Run& run) const {
  const ops::Affine projection = keys_values_queries_.affine();
  const auto [kvq, input] = shape_.norm_first
                                ? ops::Branch{ops::linear(x, projection, run.kernels), x}
                                : ops::linear_branch(x, projection, run.kernels);
  return {ops::attention(kvq.view({x.size(0), 3, shape_.heads, -1}), run.boundaries,
                         run.dropout(dropouts_.attention, "attention"), run.kernels),
          input};
}

ops::Branch TransformerLayer::expand(const at::Tensor& x, const Run& run) const {
  const ops::Dropout dropout = run.dropout(dropouts_.activation, "activation");
  if (shape_.activation == Activation::kGelu) {
    return ops::linear_gelu(x, expand_.affine(), dropout, !shape_.norm_first, run.kernels);
  }
  const at::Tensor hidden = ops::linear(x, expand_.affine(), run.kernels);
  return {ops::dropout(activate(hidden, shape_.activation), dropout), x};
}

OpUses TransformerLayer::tuned_ops() const {
  const int64_t width = shape_.width, hidden = shape_.hidden_width;
  OpUses uses = {{TunedOp::kLinear, {width, 3 * width}},
                 {TunedOp::kAttention, {shape_.heads, width / shape_.heads}, dropouts_.attention},
                 {TunedOp::kLinear, {width, width}},
                 {TunedOp::kResidualNorm, {width}, dropouts_.residual},
                 {TunedOp::kLinear, {width, hidden}},
                 {TunedOp::kLinear, {hidden, width}}};
  if (shape_.activation == Activation::kGelu) {
    uses.push_back({TunedOp::kBiasGelu, {hidden}, dropouts_.activation});
  }
  return uses;
}

std::vector<at::Tensor> TransformerLayer::weights() const {
  std::vector<at::Tensor> all;
  for (const Linear& linear : {keys_values_queries_, attention_output_, expand_, contract_}) {
    all.insert(all.end(), {linear.weight, linear.bias});
  }
  for (const LayerNorm& norm : {attention_norm_, feed_forward_norm_}) {
    all.insert(all.end(), {norm.gain, norm.shift});
  }
  return all;
}

ActivationBytes TransformerLayer::kept_bytes(const std::vector<int64_t>& frames,
                                             Kernels kernels) const {
  const bool on_cpu = expand_.bias.is_cpu();
  const int64_t element = expand_.bias.element_size();
  const int64_t width = shape_.width, hidden = shape_.hidden_width;
  int64_t rows = 0, pairs = 0;
  for (const int64_t length : frames) {
    rows += length;
    pairs += length * length;
  }

  // Kept for the backward pass: the input, keys, values and queries, the attention's output (twice
  // on a CPU), both norms' inputs, the first one's output, and the hidden layer on both sides of
  // its activation.
  int64_t per_row = ((on_cpu ? 9 : 8) * width + 2 * hidden) * element;
  // Only LibTorch's dropout on a GPU keeps its masks, at a byte for each element.
  const bool tuned_sums =
      kernels.has(TunedOp::kResidualNorm) && ops::can_fuse_residual_norm(width, dropouts_.residual);
  const bool tuned_activation = kernels.has(TunedOp::kBiasGelu) &&
                                shape_.activation == Activation::kGelu &&
                                ops::can_fuse_bias_gelu(hidden, dropouts_.activation);
  if (dropouts_.residual > 0 && !on_cpu && !tuned_sums) per_row += 2 * width;
  if (dropouts_.activation > 0 && !on_cpu && !tuned_activation) per_row += hidden;
  int64_t layer = rows * per_row;
  // No fused kernel drops attention weights on a CPU, so they are kept before and after.
  if (on_cpu && dropouts_.attention > 0) layer += 2 * pairs * shape_.heads * int64_t{sizeof(float)};

  const int64_t input = rows * width * element;
  return {layer, input};
}

}  // namespace fairtrain::nn
