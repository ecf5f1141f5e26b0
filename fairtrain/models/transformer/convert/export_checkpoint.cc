#include "fairtrain/checkpoint/foreign.h"
#include "fairtrain/models/transformer/convert/export.h"
#include "fairtrain/models/transformer/convert/generation.h"

namespace fairtrain::transformer {
namespace {

/// The task that the model serves, with the options that say how it reads text.
checkpoint::Node::Dict task_options(const Blueprint& blueprint) {
  using checkpoint::Node;
  const auto token = [](std::optional<int64_t> id) { return id ? Node(*id) : Node(); };
  if (blueprint.shape.has_decoder()) return {{"_name", "translation"}};
  if (!blueprint.head)
    return {{"_name", "masked_lm"}, {"tokens_per_sample", blueprint.shape.encoder.max_positions}};
  return {{"_name", "sentence_prediction"},
          {"num_classes", blueprint.head->classes},
          {"init_token", token(blueprint.format.first_token)},
          {"separator_token", token(blueprint.format.separator)}};
}

checkpoint::Node::Dict criterion_options(const Blueprint& blueprint) {
  if (!blueprint.head)
    return {{"_name", blueprint.shape.has_decoder() ? "cross_entropy" : "masked_lm"}};
  return {{"_name", "sentence_prediction"},
          {"classification_head_name", blueprint.head->name},
          {"regression_target", blueprint.head->regression}};
}

checkpoint::Node::List symbol_list(const text::Dictionary& dictionary) {
  return {dictionary.symbols().begin(), dictionary.symbols().end()};
}

}  // namespace

checkpoint::Node::Dict whole_weights(const StoredModel& model) {
  const std::unique_ptr<const TextTransformer> built = model.build({});
  checkpoint::Node::Dict weights;
  for (const Parameters::Entry& entry : built->parameters().entries())
    weights.emplace_back(entry.name, built->parameters().value(entry));
  return weights;
}

void export_fairseq(const StoredModel& model, const std::filesystem::path& file) {
  using checkpoint::Node;
  // Every version of fairseq since 0.9 reads the flat table of options.
  Node args = checkpoint::from_config(options_of(model.blueprint.shape));
  args.set("arch", model.blueprint.shape.architecture);
  args.set("data", ".");
  for (const auto& [group, options] : {std::pair{"task", task_options(model.blueprint)},
                                       {"criterion", criterion_options(model.blueprint)}}) {
    for (const auto& [key, value] : options) args.set(key == "_name" ? group : key, value);
  }
  if (model.blueprint.shape.has_decoder()) {
    args.set("source_lang", model.languages.source.empty() ? Node() : Node(model.languages.source));
    args.set("target_lang", model.languages.target.empty() ? Node() : Node(model.languages.target));
  }
  Node::Dict dictionaries;
  for (const auto& [stream, dictionary] : model.dictionaries)
    dictionaries.emplace_back(stream + "_dictionary",
                              Node::Dict{{"symbols", symbol_list(dictionary)}});
  const Node history = Node::Dict{{"criterion_name", "CrossEntropyCriterion"},
                                  {"optimizer_name", "FairseqAdam"},
                                  {"lr_scheduler_state", Node::Dict{{"best", Node()}}},
                                  {"num_updates", int64_t{0}}};
  checkpoint::write_with_objects(
      file,
      Node::Dict{{"args", std::move(args)},
                 {"model", whole_weights(model)},
                 {"task_state", std::move(dictionaries)},
                 {"optimizer_history", Node::List{history}},
                 {"extra_state",
                  Node::Dict{{"train_iterator", Node::Dict{{"epoch", int64_t{1}},
                                                           {"iterations_in_epoch", int64_t{0}},
                                                           {"version", int64_t{2}}}}}}},
      {{"args", {"argparse", "Namespace"}}});
}

checkpoint::BareModel to_bare_model(const StoredModel& model) {
  using checkpoint::Node;
  const Blueprint& blueprint = model.blueprint;
  const config::Value options = options_of(blueprint.shape);
  Node described = checkpoint::from_config(options), task = task_options(blueprint);
  described.set("_name", blueprint.shape.architecture);
  if (!model.languages.source.empty()) task.set("source_lang", model.languages.source);
  if (!model.languages.target.empty()) task.set("target_lang", model.languages.target);
  checkpoint::BareModel bare{
      .weights = whole_weights(model),
      .config = Node::Dict{
          {"model", described}, {"task", task}, {"criterion", criterion_options(blueprint)}}};
  for (const auto& [stream, dictionary] : model.dictionaries)
    bare.dictionaries.emplace_back(stream, symbol_list(dictionary));
  for (const auto& [key, value] : *options.get<config::Value::Map>()) {
    if (key.find("drop") == std::string::npos)
      bare.facts.emplace_back("model." + key, to_json(value));
  }
  if (blueprint.format.tokenizer) bare.attachments = blueprint.format.tokenizer->files();
  if (blueprint.shape.has_decoder() && blueprint.format.first_token)
    bare.attachments[kGenerationFile] = to_json(generation_config_of(blueprint.format));
  return bare;
}

}  // namespace fairtrain::transformer
