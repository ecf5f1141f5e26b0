#include "fairtrain/models/transformer/text_transformer.h"

#include "fairtrain/models/transformer/encoder_decoder.h"
#include "fairtrain/models/transformer/roberta.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::transformer {

TextTransformer::TextTransformer(Blueprint blueprint, Runtime runtime)
    : Model(runtime), blueprint_(std::move(blueprint)) {
  blueprint_.format.max_source_positions = blueprint_.shape.encoder.max_positions;
  blueprint_.format.max_target_positions = blueprint_.shape.decoder.max_positions;
}

std::unique_ptr<TextTransformer> TextTransformer::make(const Blueprint& blueprint,
                                                       Runtime runtime) {
  std::unique_ptr<TextTransformer> model;
  if (blueprint.shape.has_decoder()) {
    model = std::make_unique<EncoderDecoder>(blueprint, runtime);
  } else {
    model = std::make_unique<Roberta>(blueprint, runtime);
  }
  model->parameters().order_names({});
  return model;
}

void TextTransformer::describe(config::Value& config) const {
  config.put_all("model", options_of(blueprint_.shape));
}

checkpoint::Attachments TextTransformer::attachments() const {
  return blueprint_.format.tokenizer ? blueprint_.format.tokenizer->files()
                                     : checkpoint::Attachments();
}

Packed TextTransformer::packed_sources(const Pass& pass) {
  const Padded sources = pass.joined(kSourceText);
  return {ops::without_padding(sources), sources.lengths};
}

}  // namespace fairtrain::transformer
