#include "fairtrain/models/wav2vec2/fine_tuning.h"

#include "fairtrain/base/log.h"
#include "fairtrain/models/wav2vec2/convert/adapters.h"
#include "fairtrain/models/wav2vec2/convert/export.h"
#include "fairtrain/models/wav2vec2/convert/source.h"
#include "fairtrain/models/wav2vec2/convert/transfer.h"

namespace fairtrain::wav2vec2 {
namespace {

/// One of the models that fine-tune.
struct Kind {
  Variant variant;
  bool with_extra_layers;
  bool two_way;
  std::string_view help;

  std::string name() const {
    return ctc_model_name(
        variant, {.extra_layers = with_extra_layers ? 1 : 0, .second_symbols = two_way ? 1 : 0});
  }
};

constexpr auto kKinds = std::to_array<Kind>({
    {Variant::kWav2Vec2, false, false, "A wav2vec 2.0 encoder with a CTC output layer."},
    {Variant::kHubert, false, false, "A HuBERT encoder with a CTC output layer."},
    {Variant::kWav2Vec2, true, false, "wav2vec_ctc with further layers before its output."},
    {Variant::kWav2Vec2, true, true,
     "wav2vec_ctc, and after further layers a second output for another alphabet."},
});

void require_same_outputs(const Pretrained& stored, const OutputShape& outputs) {
  const OutputShape then = outputs_of(stored);
  if (then.extra_layers == outputs.extra_layers && then.symbols > 0 &&
      (then.second_symbols > 0) == (outputs.second_symbols > 0)) {
    return;
  }
  throw UserError(
      {.what = fmt::format("the model's shape cannot change: the stored run trained {}{}",
                           fairseq_model_name(stored),
                           then.extra_layers > 0
                               ? fmt::format(" with {} additional layers", then.extra_layers)
                               : ""),
       .where = stored.source,
       .fix = "to start a new run from its weights, name it in model.w2v_path, with another "
              "checkpoint.save_dir"});
}

std::unique_ptr<Model> build(const SourceOptions& options, const OutputShape& outputs,
                             const CtcOptions& training, int64_t new_adapters,
                             const ModelContext& context) {
  std::optional<Source> source = find_source(options, context.start);
  if (new_adapters > 0 && !source)
    throw UserError(
        {.what = "model.new_adapters needs a model to add them to", .fix = "set model.w2v_path"});
  if (new_adapters > 0 && source && (context.start == nullptr || !context.start->continues))
    renew_adapters(source->model, new_adapters, context.key.child("adapters"));
  if (source && context.start != nullptr && context.start->continues) {
    require_same_outputs(source->model, outputs);
  }
  const ModelShape shape = choose_shape(options, source);
  auto model = std::make_unique<CtcModel>(context.runtime, shape, outputs, training);
  if (source && takes_weights(source, options, context.start)) {
    transfer_weights(source->model, context.task.dictionaries(), context.key, *model);
  } else {
    const nn::SpeechTransformerShape& sizes = shape.encoder.architecture.transformer;
    log::notice(
        "the encoder has random weights, since {}: {} layers of width {} learn from nothing",
        source ? "model.no_pretrained_weights is on" : "model.w2v_path is not set", sizes.layers,
        sizes.width);
    model->parameters().allocate({}, context.key);
  }
  return model;
}

ModelBuilder declare(const Kind& kind, const config::Reader& reader) {
  const auto source = SourceOptions::declare(reader, kind.variant, "model.w2v_args.model");
  const auto training = CtcOptions::declare(reader);
  const int64_t extra_layers =
      kind.with_extra_layers
          ? reader.section("model").option<int64_t>(
                "additional_layers", 2, "Transformer layers after the encoder, which never freeze.",
                config::in_range(0, 1000))
          : 0;
  const auto new_adapters =
      reader.section("model").option<int64_t>("new_adapters", 0,
                                              "Give each layer a new adapter of this inner width, "
                                              "as for a language of MMS's, which has 16.",
                                              config::in_range(0, 1U << 16U));
  return [=](const ModelContext& context) {
    const OutputShape outputs{
        .symbols = context.task.dictionary(kTarget).size(),
        .extra_layers = extra_layers,
        .second_symbols = kind.two_way ? context.task.dictionary(kSecondTarget).size() : 0};
    return build(source, outputs, training, new_adapters, context);
  };
}

}  // namespace

void register_fine_tuning(Catalog& catalog) {
  for (const Kind& kind : kKinds) {
    catalog.models.add({kind.name(), std::string(kind.help), std::bind_front(declare, kind)});
  }
}

}  // namespace fairtrain::wav2vec2
