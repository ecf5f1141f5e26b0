#include "fairtrain/models/wav2vec2/fine_tuning.h"

#include "fairtrain/base/log.h"
#include "fairtrain/models/wav2vec2/convert/adapters.h"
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

bool has_outputs(const Pretrained& stored, const OutputShape& outputs) {
  const OutputShape then = outputs_of(stored);
  return then.extra_layers == outputs.extra_layers && then.symbols > 0 &&
         (then.second_symbols > 0) == (outputs.second_symbols > 0);
}

/// Whether the run restores a checkpoint that has trained such adapters already, as after
/// checkpoint.reset_optimizer.
bool has_own_adapters(const StartingPoint* start, int64_t width) {
  const checkpoint::Node* stored =
      start != nullptr ? start->content.find_path("fairtrain.config.model.new_adapters") : nullptr;
  return stored != nullptr && stored->number() == static_cast<double>(width);
}

std::unique_ptr<Model> build(const SourceOptions& options, const OutputShape& outputs,
                             const CtcOptions& training, int64_t new_adapters,
                             const ModelContext& context) {
  std::optional<Pretrained> source = find_source(options, context.start);
  if (new_adapters > 0 && !source)
    throw UserError(
        {.what = "model.new_adapters needs a model to add them to", .fix = "set model.w2v_path"});
  const bool continues = context.start != nullptr && context.start->continues;
  if (new_adapters > 0 && source && !continues && !has_own_adapters(context.start, new_adapters)) {
    if (source->architecture.find("layer_type") != nullptr &&
        to_text(*source->architecture.find("layer_type")) == "trf_adp")
      log::notice("model.new_adapters is set, so the adapters in {} are replaced by new ones",
                  source->source);
    renew_adapters(*source, new_adapters, context.key.child("adapters"));
  }
  if (source && continues && !has_outputs(*source, outputs)) refuse_other_model(*source);
  const ModelShape shape = choose_shape(options, source);
  auto model = std::make_unique<CtcModel>(context.runtime, shape, outputs, training);
  if (source && takes_weights(source, options, context.start)) {
    transfer_weights(*source, context.task.dictionaries(), context.key, *model);
  } else {
    notice_random_encoder(source, shape);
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
