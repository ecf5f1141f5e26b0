#include "fairtrain/nn/token_stack.h"

#include <cmath>
#include <numeric>

#include <ATen/ops/arange.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/zeros.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/linear.h"
#include "fairtrain/ops/packing.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::nn {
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

class CachedDecoding : public Decoding {
 public:
  CachedDecoding(const TokenStack& decoder, at::Tensor output, AttentionCache cache, Step step)
      : decoder_(decoder),
        output_(std::move(output)),
        cache_(std::move(cache)),
        step_(std::move(step)) {}

  at::Tensor next_logits(const std::vector<int64_t>& parents,
                         const std::vector<int64_t>& tokens) override {
    cache_.advance(parents);
    return ops::linear(decoder_.next_step(upload(tokens, output_.device()), cache_, step_),
                       {output_, {}}, {});
  }

  void keep(const std::vector<int64_t>& sentences) override { cache_.keep(sentences); }

 private:
  const TokenStack& decoder_;
  at::Tensor output_;
  AttentionCache cache_;
  Step step_;
};

/// The decoder's input: each target, with its last token moved to the front.
Packed previous_tokens(const Padded& targets) {
  std::vector<int64_t> places;
  int64_t start = 0;
  for (const int64_t length : targets.lengths) {
    for (int64_t place = 0; place < length; ++place)
      places.push_back(start + (place + length - 1) % length);
    start += targets.values.size(1);
  }
  return {ops::take_rows(targets.values.flatten(), places), targets.lengths};
}

}  // namespace

Init embedding_init(double deviation) {
  return {[deviation](const at::Tensor& values, const at::Generator& generator) {
    values.normal_(0, deviation, generator)[text::Dictionary::kPad].zero_();
  }};
}

TokenStack::TokenStack(const Scope& scope, const Options& options)
    : name_(options.layers.layer.source_width > 0 ? "decoder" : "encoder"),
      scale_(options.scales_embedding ? std::sqrt(options.layers.layer.width) : 1),
      dropout_(options.layers.dropouts.residual) {
  const int64_t width = options.layers.layer.width, rows = kFirstPosition + options.max_positions;
  embedding_ =
      options.shared_embedding.defined()
          ? scope.tie("embed_tokens.weight", options.shared_embedding)
          : scope.add("embed_tokens.weight", {options.symbols, width}, options.embedding_init);
  if (options.positions == Positions::kLearned) {
    positions_ = scope.add("embed_positions.weight", {rows, width}, options.position_init);
  } else if (options.positions == Positions::kSinusoids) {
    // This buffer only gives a checkpoint the tensors of fairseq's.
    scope.buffer("embed_positions._float_tensor", {1}, at::kFloat, Init::constant(0));
    positions_ = sinusoids(rows, width).to(scope.runtime().options());
  }
  if (options.normalizes_embedding)
    embedding_norm_ = LayerNorm::make(scope.child("layernorm_embedding"), width);
  LayerStack::Options layers = options.layers;
  layers.label = name_ + ".layers";
  layers_ = LayerStack(scope.child("layers"), layers);
  if (options.ends_in_norm) closing_norm_ = LayerNorm::make(scope.child("layer_norm"), width);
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
  const Layout layout = Layout(pass, tokens).child(name_);
  at::Tensor x =
      embed(tokens.values, ops::runs(std::vector<int64_t>(tokens.lengths.size()), tokens.lengths));
  pass.step.inspect(name_ + ".embed_tokens", x);
  x = dropout(x, dropout_, layout.noise().child("embedding"), pass.step);
  if (source == nullptr)
    return {layers_({x, layout}, pass.step, {.closing = closing_norm()}), tokens.lengths};
  const Layout source_layout(pass, *source);
  const LayerStack::Rows source_rows{source->values, source_layout};
  return {layers_({x, layout}, pass.step, {.closing = closing_norm(), .source = &source_rows}),
          tokens.lengths};
}

at::Tensor TokenStack::follow_targets(const Pass& pass, const Packed& source) const {
  return (*this)(pass, previous_tokens(pass.joined(kTarget)), &source).values;
}

std::unique_ptr<Decoding> TokenStack::begin_decoding(Packed source, const at::Tensor& output,
                                                     int64_t beam, const Step& step) const {
  return std::make_unique<CachedDecoding>(*this, output, AttentionCache(std::move(source), beam),
                                          step);
}

at::Tensor TokenStack::next_step(const at::Tensor& tokens, AttentionCache& cache,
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

}  // namespace fairtrain::nn
