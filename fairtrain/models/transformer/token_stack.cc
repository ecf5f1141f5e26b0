#include "fairtrain/models/transformer/token_stack.h"

#include <cmath>
#include <numeric>

#include <ATen/ops/arange.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/zeros.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/packing.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::transformer {
namespace {

/// fairseq's: all the sines, then all the cosines.
at::Tensor sinusoids(int64_t rows, int64_t width) {
  const int64_t half = width / 2;
  const at::Tensor rates =
      at::arange(half, at::kFloat)
          .mul(-std::log(10000.0) / static_cast<double>(std::max<int64_t>(half - 1, 1)))
          .exp();
  const at::Tensor angles = at::arange(rows, at::kFloat).outer(rates),
                   table = at::zeros({rows, width});
  table.narrow(1, 0, half).copy_(angles.sin());
  table.narrow(1, half, half).copy_(angles.cos());
  return table;
}

}  // namespace

Init embedding_init(const Shape& shape, int64_t width) {
  const double deviation = shape.kind == Kind::kTransformer ? 1 / std::sqrt(width) : 0.02;
  return {[deviation](const at::Tensor& values, const at::Generator& generator) {
    values.normal_(0, deviation, generator)[text::Dictionary::kPad].zero_();
  }};
}

TokenStack::TokenStack(const Scope& scope, const Options& options)
    : name_(options.decodes ? "decoder" : "encoder"), dropout_(options.shape.dropout) {
  const Shape& shape = options.shape;
  const StackShape& stack = options.decodes ? shape.decoder : shape.encoder;
  const int64_t width = stack.width;
  scale_ = shape.no_scale_embedding ? 1 : std::sqrt(width);
  // The buffers `version` and `_float_tensor` only give a checkpoint the tensors of fairseq's.
  scope.buffer("version", {1}, at::kFloat, Init::constant(3));
  // fairseq draws BART's embedding again as its output layer, padding row and all.
  const Init init = shape.kind == Kind::kBart && shape.share_output ? Init::normal(0.02)
                                                                    : embedding_init(shape, width);
  embedding_ = options.shared_embedding.defined()
                   ? scope.tie("embed_tokens.weight", options.shared_embedding)
                   : scope.add("embed_tokens.weight", {options.symbols, width}, init);
  const int64_t rows = kFirstPosition + stack.max_positions;
  if (!shape.no_positions && stack.learned_positions) {
    positions_ = scope.add("embed_positions.weight", {rows, width}, embedding_init(shape, width));
  } else if (!shape.no_positions) {
    scope.buffer("embed_positions._float_tensor", {1}, at::kFloat, Init::constant(0));
    positions_ = sinusoids(rows, width).to(scope.runtime().options());
  }
  if (shape.layernorm_embedding)
    embedding_norm_ = nn::LayerNorm::make(scope.child("layernorm_embedding"), width);
  layers_ = nn::LayerStack(
      scope.child("layers"),
      {.layer = {.width = width,
                 .hidden_width = stack.hidden_width,
                 .heads = stack.heads,
                 .activation = activation_named(shape.activation),
                 .norm_first = stack.norm_first,
                 .causal = options.decodes,
                 .source_width = options.decodes ? shape.encoder.width : 0,
                 .batched_attention = true},
       .layers = stack.layers,
       .dropouts = {shape.dropout, shape.attention_dropout, shape.activation_dropout,
                    stack.layer_drop},
       .style = shape.kind == Kind::kTransformer ? nn::InitStyle::kPlain : nn::InitStyle::kBert,
       .recompute = shape.recompute,
       .label = name_ + ".layers"});
  if (stack.ends_in_norm()) closing_norm_ = nn::LayerNorm::make(scope.child("layer_norm"), width);
}

at::Tensor TokenStack::embed(const at::Tensor& tokens, const std::vector<int64_t>& places) const {
  at::Tensor x = at::embedding(embedding_, tokens, text::Dictionary::kPad);
  if (positions_.defined()) {
    const at::Tensor rows = upload(places, tokens.device()).add_(kFirstPosition);
    x = at::embedding(positions_, rows).add(x, scale_);
  } else if (scale_ != 1) {
    x = x.mul(scale_);
  }
  return embedding_norm_.gain.defined() ? embedding_norm_(x) : x;
}

Packed TokenStack::operator()(const Pass& pass, const Packed& tokens, const Packed* source) const {
  const nn::Layout layout = nn::Layout(pass, tokens).child(name_);
  at::Tensor x =
      embed(tokens.values, ops::runs(std::vector<int64_t>(tokens.lengths.size()), tokens.lengths));
  pass.step.inspect(name_ + ".embed_tokens", x);
  x = nn::dropout(x, dropout_, layout.noise().child("embedding"), pass.step);
  if (source == nullptr)
    return {layers_({x, layout}, pass.step, {.closing = closing_norm()}), tokens.lengths};
  const nn::Layout source_layout(pass, *source);
  const nn::LayerStack::Rows source_rows{source->values, source_layout};
  return {layers_({x, layout}, pass.step, {.closing = closing_norm(), .source = &source_rows}),
          tokens.lengths};
}

at::Tensor TokenStack::next_step(const at::Tensor& tokens, nn::AttentionCache& cache,
                                 const Step& step) const {
  return layers_.next_step(embed(tokens, std::vector(tokens.size(0), cache.steps() - 1)), cache,
                           step, closing_norm());
}

ActivationBytes TokenStack::activation_bytes(const std::vector<int64_t>& lengths, Kernels kernels,
                                             const std::vector<int64_t>& source_lengths) const {
  const int64_t rows = std::reduce(lengths.begin(), lengths.end());
  return layers_.activation_bytes(lengths, kernels, source_lengths) +
         2 * rows * embedding_.size(1) * embedding_.element_size();
}

}  // namespace fairtrain::transformer
