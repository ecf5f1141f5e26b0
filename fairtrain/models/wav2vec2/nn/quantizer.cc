#include "fairtrain/models/wav2vec2/nn/quantizer.h"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

namespace fairtrain::wav2vec2 {
namespace {

/// `chances` is [frames, groups, codes].
at::Tensor perplexity_of_mean(const at::Tensor& chances) {
  constexpr double kEpsilon = 1e-7;
  const at::Tensor mean = chances.sum(0).div(std::max<int64_t>(chances.size(0), 1));
  return mean.mul(mean.add(kEpsilon).log()).sum(1).neg().exp().sum();
}

at::Tensor one_hot(const at::Tensor& codes, const at::Tensor& like) {
  return like.new_zeros(like.sizes()).scatter_(2, codes.unsqueeze(2), 1);
}

}  // namespace

Quantizer::Quantizer(const Scope& scope, const QuantizerShape& shape) : codebook_(shape.codebook) {
  const int64_t codes = codebook_.groups * codebook_.codes;
  vectors_ = scope.add("vars", {1, codes, shape.outputs / codebook_.groups}, Init::uniform(0, 1));
  if (shape.depth == 1) {
    scoring_ = {nn::Linear::make(scope.child("weight_proj"), shape.inputs, codes, Init::normal(1))};
    return;
  }
  int64_t inputs = shape.inputs;
  for (int64_t i = 0; i < shape.depth; ++i) {
    const bool last = i + 1 == shape.depth;
    const int64_t outputs = last ? codes : shape.inputs * shape.hidden_factor;
    scoring_.push_back(nn::Linear::plain(
        scope.child(fmt::format("weight_proj.{}{}", i, last ? "" : ".0")), inputs, outputs));
    inputs = outputs;
  }
}

at::Tensor Quantizer::draw_noise(int64_t frames) const {
  return vectors_.new_empty({frames, codebook_.groups, codebook_.codes}, at::kFloat)
      .exponential_()
      .clamp_min_(std::numeric_limits<float>::min())
      .log_()
      .neg_();
}

Quantizer::Result Quantizer::operator()(const at::Tensor& x, const at::Tensor& noise,
                                        double temperature) const {
  at::Tensor hidden = x;
  for (const nn::Linear& layer : std::span(scoring_).first(scoring_.size() - 1)) {
    hidden = nn::activate(layer(hidden), nn::Activation::kGelu);
  }
  const at::Tensor logits =
      scoring_.back()(hidden).to(at::kFloat).unflatten(1, {codebook_.groups, codebook_.codes});

  at::Tensor codes = logits.argmax(2);
  at::Tensor choice = one_hot(codes, logits);
  const CodebookUse use{.code_perplexity = perplexity_of_mean(choice),
                        .prob_perplexity = perplexity_of_mean(logits.softmax(2)),
                        .temperature = temperature};
  if (noise.defined()) {
    const at::Tensor soft = logits.add(noise).div(temperature).softmax(2);
    codes = soft.argmax(2);
    choice = one_hot(codes, logits).add(soft.sub(soft.detach()));
  }
  const at::Tensor by_group = choice.to(vectors_.scalar_type())
                                  .transpose(0, 1)
                                  .bmm(vectors_.view({codebook_.groups, codebook_.codes, -1}));
  return {by_group.transpose(0, 1).flatten(1), codes, use};
}

}  // namespace fairtrain::wav2vec2
