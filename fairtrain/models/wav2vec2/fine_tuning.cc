#include "fairtrain/models/wav2vec2/fine_tuning.h"

#include "fairtrain/base/log.h"
#include "fairtrain/models/wav2vec2/source.h"
#include "fairtrain/models/wav2vec2/transfer.h"

namespace fairtrain::models {
namespace {

std::unique_ptr<Model> build(const SourceOptions& options, const CtcOptions& training,
                             const ModelContext& context) {
  const text::Dictionary& dictionary = context.task.dictionary(kTarget);
  const std::optional<Source> source = find_source(options, context.start);
  const CtcShape shape{.encoder = choose_shape(options, source),
                       .symbols = dictionary.size(),
                       .sample_rate = options.sample_rate,
                       .normalize = choose_normalization(options, source),
                       .from_hugging_face = source && source->from_hugging_face};

  auto model = std::make_unique<CtcModel>(context.runtime, shape, training);
  if (source && (context.start != nullptr || !options.shape_only)) {
    if (context.start == nullptr) log::info("starting from the weights in {}", *options.path);
    transfer_weights(source->model, dictionary, context.key, *model);
  } else {
    const nn::TransformerShape& sizes = shape.encoder.architecture.transformer;
    log::notice(
        "the encoder has random weights, since {}: {} layers of width {} learn from nothing",
        source ? "model.no_pretrained_weights is on" : "model.w2v_path is not set", sizes.layers,
        sizes.width);
    model->parameters().allocate({}, context.key);
  }
  return model;
}

}  // namespace

void register_wav2vec2(Catalog& catalog) {
  for (const Family family : {Family::kWav2Vec2, Family::kHubert}) {
    catalog.models.add(
        {.name = ctc_model_name(family),
         .help = fmt::format("A {} encoder with a CTC output layer.",
                             family == Family::kHubert ? "HuBERT" : "wav2vec 2.0"),
         .declare = [family](const config::Reader& reader) -> ModelBuilder {
           return [source = SourceOptions::declare(reader, family, "model.w2v_args.model"),
                   training = CtcOptions::declare(reader)](const ModelContext& context) {
             return build(source, training, context);
           };
         }});
  }
}

}  // namespace fairtrain::models
