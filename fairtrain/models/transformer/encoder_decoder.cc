#include "fairtrain/models/transformer/encoder_decoder.h"

#include <cmath>

#include "fairtrain/ops/cross_entropy.h"

namespace fairtrain::transformer {

EncoderDecoder::EncoderDecoder(const Blueprint& blueprint, Runtime runtime)
    : TextTransformer(blueprint, runtime),
      encoder_(make_stack(parameters().root().child("encoder"), blueprint.shape, Side::kEncoder,
                          blueprint.source_symbols)),
      decoder_(
          make_stack(parameters().root().child("decoder"), blueprint.shape, Side::kDecoder,
                     blueprint.target_symbols,
                     blueprint.shape.share_all_embeddings ? encoder_.embedding() : at::Tensor())) {
  const Shape& shape = blueprint.shape;
  const Scope output = parameters().root().child("decoder.output_projection");
  const Init init =
      Init::normal(shape.kind == Kind::kTransformer ? 1 / std::sqrt(shape.decoder.width) : 0.02);
  output_ = shape.share_output
                ? output.tie("weight", decoder_.embedding())
                : output.add("weight", {blueprint.target_symbols, shape.decoder.width}, init);
}

TokenPrediction EncoderDecoder::predict_tokens(const Pass& pass) const {
  return {decoder_.follow_targets(pass, encode(pass)), output_};
}

std::unique_ptr<Decoding> EncoderDecoder::begin_decoding(const Pass& pass, int64_t beam) const {
  return decoder_.begin_decoding(encode(pass), output_, beam, pass.step);
}

ActivationBytes EncoderDecoder::activation_bytes(const BatchShape& batch, Kernels kernels) const {
  const Lengths &sources = batch.stream(kSourceText), &targets = batch.stream(kTarget);
  const ActivationBytes encoder = encoder_.activation_bytes(sources.rows, kernels),
                        decoder = decoder_.activation_bytes(targets.rows, kernels, sources.rows);
  return encoder + decoder +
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
