#include "fairtrain/models/transformer/training.h"

#include "fairtrain/base/log.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/models/transformer/convert/stored_model.h"
#include "fairtrain/models/transformer/family.h"

namespace fairtrain::transformer {
namespace {

const tasks::TextTask& suitable_task(const Task& task, const Shape& shape) {
  const auto* text = dynamic_cast<const tasks::TextTask*>(&task);
  if (text != nullptr && text->demands().generates == shape.has_decoder()) return *text;
  throw UserError({.what = fmt::format("the model {} does not suit this task", shape.architecture),
                   .fix = fmt::format(
                       "set task._name, or --task, to {}",
                       shape.has_decoder() ? "translation" : "masked_lm or sentence_prediction")});
}

Blueprint blueprint_for(const tasks::TextTask& task, const Shape& shape) {
  const tasks::TextDemands demands = task.demands();
  const text::Dictionary& source = tasks::source_dictionary(task.dictionaries());
  Blueprint blueprint{shape, source.size(),
                      shape.has_decoder() ? task.dictionary(kTarget).size() : source.size(),
                      demands.format, demands.head};
  if (shape.encoder.max_positions == 0)
    blueprint.shape.encoder.max_positions = demands.format.max_source_positions;
  if (shape.decoder.max_positions == 0)
    blueprint.shape.decoder.max_positions = demands.format.max_target_positions;
  if (shape.share_all_embeddings && task.dictionaries().contains(kSourceText)) {
    throw UserError(
        {.what = "shared embeddings need one dictionary, but the source and the target have two",
         .fix = "binarize with --joined-dictionary, or with the same --srcdict and --tgtdict; or "
                "leave out --share-all-embeddings"});
  }
  return blueprint;
}

StoredModel read_start(const StartingPoint& start) {
  const std::shared_ptr<const Family> family = make_family();
  const Catalog only_text{.families = {family}};
  if (start.is_folder) return StoredModel::read(only_text.find_model(start.file).files);
  const ModelFiles files = ModelFiles::of_checkpoint(start.content, start.file);
  only_text.family_of(files);  // It throws for a model of any other family.
  StoredModel stored = StoredModel::read(files);
  if (start.continues && stored.has_old_layout &&
      start.content.find("last_optimizer_state") != nullptr) {
    throw UserError({"this checkpoint's optimizer state is for an older layout of the weights",
                     stored.source, "take just its weights, with --reset-optimizer"});
  }
  return stored;
}

/// The same sizes can hide another dictionary, with which the weights would mean nothing.
void compare_dictionaries(const StoredModel& stored, const Dictionaries& now) {
  if (!stored.dictionaries.contains(kSourceText) && !stored.dictionaries.contains(kTarget)) return;
  const std::vector<std::string>& then = tasks::source_dictionary(stored.dictionaries).symbols();
  const std::vector<std::string>& symbols = tasks::source_dictionary(now).symbols();
  size_t different = 0;
  for (size_t i = 0; i < std::min(then.size(), symbols.size()); ++i)
    different += then[i] != symbols[i] ? 1 : 0;
  if (different > std::min(then.size(), symbols.size()) / 2) {
    throw UserError({"the data was binarized with another dictionary than the starting model's",
                     stored.source,
                     "binarize it with that model's, through fairtrain-preprocess --srcdict, which "
                     "also takes hf://ORG/NAME"});
  }
  if (different > 0)
    log::notice("{} symbols of the dictionary differ from those of {}", different, stored.source);
}

/// Options that change what the weights compute, though no tensor's shape shows them.
void compare_options(const StoredModel& stored, const Shape& shape) {
  const config::Value then = options_of(stored.blueprint.shape), now = options_of(shape);
  for (const char* key : {"encoder_attention_heads", "decoder_attention_heads", "activation_fn",
                          "no_scale_embedding", "no_token_positional_embeddings"}) {
    if (then.child(key) == nullptr || now.child(key) == nullptr ||
        *then.child(key) == *now.child(key))
      continue;
    log::notice("model.{} is {}, but {} was trained with {}", key, to_json(*now.child(key)),
                stored.source, to_json(*then.child(key)));
  }
}

std::unique_ptr<Model> build_for_run(const Shape& shape, const ModelContext& context) {
  const tasks::TextTask& task = suitable_task(context.task, shape);
  Blueprint blueprint = blueprint_for(task, shape);
  std::optional<StoredModel> stored;
  if (context.start != nullptr) {
    stored = read_start(*context.start);
    compare_dictionaries(*stored, task.dictionaries());
    compare_options(*stored, shape);
    stored->drop_mask_row(task.dictionaries());
    const Shape& then = stored->blueprint.shape;
    blueprint.shape.encoder.may_end_in_norm = then.encoder.may_end_in_norm;
    blueprint.shape.decoder.may_end_in_norm =
        shape.decoder.may_end_in_norm && then.decoder.may_end_in_norm;
  }
  blueprint.format.tokenizer =
      task.tokenizer(stored ? stored->blueprint.format.tokenizer : std::nullopt);
  std::unique_ptr<Model> model = TextTransformer::make(blueprint, context.runtime);
  model->parameters().allocate(stored ? weights_for(model->parameters(), *stored) : NamedTensors(),
                               context.key);
  return model;
}

}  // namespace

ModelBuilder declare_model(const config::Reader& reader, const Architecture& architecture) {
  return [shape = declare_shape(reader, architecture)](const ModelContext& context) {
    return build_for_run(shape, context);
  };
}

}  // namespace fairtrain::transformer
