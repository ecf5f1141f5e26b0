#include "fairtrain/models/transformer/roberta.h"

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/cross_entropy.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::transformer {

Roberta::Roberta(const Blueprint& blueprint, Runtime runtime)
    : TextTransformer(blueprint, runtime),
      encoder_(make_stack(parameters().root().child("encoder.sentence_encoder"), blueprint.shape,
                          Side::kEncoder, blueprint.source_symbols)) {
  const int64_t width = blueprint.shape.encoder.width, symbols = blueprint.source_symbols;
  const Scope tokens = parameters()
                           .root()
                           .child("encoder.lm_head")
                           .frozen_until(blueprint.head ? Parameters::kNever : 0);
  token_output_ = {blueprint.shape.share_output
                       ? tokens.tie("weight", encoder_.embedding())
                       : tokens.add("weight", {symbols, width}, nn::fan_in_uniform(width)),
                   tokens.add("bias", {symbols}, Init::constant(0))};
  token_dense_ = nn::Linear::make(tokens.child("dense"), width, width, Init::normal(0.02));
  token_norm_ = nn::LayerNorm::make(tokens.child("layer_norm"), width);
  if (!blueprint.head) return;
  const Scope head =
      parameters().root().child("classification_heads").child(blueprint.head->name).as_head();
  class_dense_ = nn::Linear::plain(head.child("dense"), width, width);
  class_output_ = nn::Linear::plain(head.child("out_proj"), width, blueprint.head->classes);
}

TokenPrediction Roberta::predict_tokens(const Pass& pass) const {
  const Packed states = encoder_(pass, packed_sources(pass));
  const Padded places = pass.joined(kMaskedPlaces);
  const std::vector<int64_t> starts = ops::starts_of(states.lengths);
  std::vector<int64_t> offsets = ops::owners(places.lengths);
  for (int64_t& offset : offsets) offset = starts[offset];
  const at::Tensor rows = ops::without_padding(places).add(upload(offsets, states.values.device()));
  const at::Tensor hidden = nn::activate(token_dense_(states.values.index_select(0, rows)),
                                         activation_named(blueprint().shape.activation));
  return {token_norm_(hidden), token_output_.weight, token_output_.bias};
}

at::Tensor Roberta::classify(const Pass& pass) const {
  const Shape& shape = blueprint().shape;
  const Packed states = encoder_(pass, packed_sources(pass));
  std::vector<int64_t> starts = ops::starts_of(states.lengths);
  starts.pop_back();
  const Packed firsts{ops::take_rows(states.values, starts),
                      std::vector<int64_t>(starts.size(), 1)};
  const ops::Noise noise = nn::Layout(pass, firsts).noise().child("classification head");
  const at::Tensor pooled =
      class_dense_(nn::dropout(firsts.values, shape.pooler_dropout, noise.child(0), pass.step));
  return class_output_(nn::dropout(nn::activate(pooled, activation_named(shape.pooler_activation)),
                                   shape.pooler_dropout, noise.child(1), pass.step));
}

ActivationBytes Roberta::activation_bytes(const BatchShape& batch, Kernels kernels) const {
  const Lengths& sources = batch.stream(kSourceText);
  const at::Tensor& embedding = encoder_.embedding();
  // How many tokens are masked differs from epoch to epoch, and is seldom more than a quarter.
  const int64_t loss = classes() > 0
                           ? 0
                           : ops::cross_entropy_bytes(sources.total() / 4, embedding.size(1),
                                                      embedding.size(0), parameters().runtime());
  return encoder_.activation_bytes(sources.rows, kernels) + loss +
         static_cast<int64_t>(embedding.nbytes());
}

}  // namespace fairtrain::transformer
