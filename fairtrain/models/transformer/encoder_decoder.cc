#include "fairtrain/models/transformer/encoder_decoder.h"

#include <cmath>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/cross_entropy.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::transformer {
namespace {

class CachedDecoding : public Decoding {
 public:
  CachedDecoding(const TokenStack& decoder, at::Tensor output, nn::AttentionCache cache, Step step)
      : decoder_(decoder),
        output_(std::move(output)),
        cache_(std::move(cache)),
        step_(std::move(step)) {}

  at::Tensor next_logits(const std::vector<int64_t>& parents,
                         const std::vector<int64_t>& tokens) override {
    cache_.advance(parents);
    return ops::linear(decoder_.next_step(upload(tokens, output_.device()), cache_, step_),
                       {output_}, {});
  }

  void keep(const std::vector<int64_t>& sentences) override { cache_.keep(sentences); }

 private:
  const TokenStack& decoder_;
  at::Tensor output_;
  nn::AttentionCache cache_;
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

EncoderDecoder::EncoderDecoder(const Blueprint& blueprint, Runtime runtime)
    : TextTransformer(blueprint, runtime),
      encoder_(parameters().root().child("encoder"),
               {blueprint.shape, false, blueprint.source_symbols}),
      decoder_(parameters().root().child("decoder"),
               {blueprint.shape, true, blueprint.target_symbols,
                blueprint.shape.share_all_embeddings ? encoder_.embedding() : at::Tensor()}) {
  const Shape& shape = blueprint.shape;
  const Scope output = parameters().root().child("decoder.output_projection");
  const Init init =
      Init::normal(shape.kind == Kind::kTransformer ? 1 / std::sqrt(shape.decoder.width) : 0.02);
  output_ = shape.share_output
                ? output.tie("weight", decoder_.embedding())
                : output.add("weight", {blueprint.target_symbols, shape.decoder.width}, init);
}

TokenPrediction EncoderDecoder::predict_tokens(const Pass& pass) const {
  const Packed source = encode(pass);
  return {decoder_(pass, previous_tokens(pass.joined(kTarget)), &source).values, output_};
}

std::unique_ptr<Decoding> EncoderDecoder::begin_decoding(const Pass& pass, int64_t beam) const {
  return std::make_unique<CachedDecoding>(decoder_, output_, nn::AttentionCache(encode(pass), beam),
                                          pass.step);
}

ActivationBytes EncoderDecoder::activation_bytes(const BatchShape& batch, Kernels kernels) const {
  const Lengths &sources = batch.stream(kSourceText), &targets = batch.stream(kTarget);
  const ActivationBytes encoder = encoder_.activation_bytes(sources.rows, kernels),
                        decoder = decoder_.activation_bytes(targets.rows, kernels, sources.rows);
  return ActivationBytes{encoder.as_configured + decoder.as_configured,
                         encoder.if_recomputing + decoder.if_recomputing} +
         ops::cross_entropy_bytes(targets.total(), output_.size(1), output_.size(0),
                                  parameters().runtime()) +
         static_cast<int64_t>(encoder_.embedding().nbytes());  // An embedding's gradient is dense.
}

OpUses EncoderDecoder::tuned_ops() const {
  OpUses uses = encoder_.tuned_ops();
  std::ranges::copy(decoder_.tuned_ops(), std::back_inserter(uses));
  return uses;
}

}  // namespace fairtrain::transformer
