#include "fairtrain/base/strings.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/hub/model_folder.h"
#include "fairtrain/hub/settings.h"
#include "fairtrain/models/transformer/convert/generation.h"
#include "fairtrain/models/transformer/convert/hugging_face_names.h"
#include "fairtrain/models/transformer/convert/hugging_face_shape.h"
#include "fairtrain/models/transformer/convert/stored_model.h"

namespace fairtrain::transformer {
namespace {

NamedTensors tensors_in(const std::filesystem::path& folder) {
  NamedTensors tensors;
  for (const std::filesystem::path& file : hub::weight_files(folder)) {
    const checkpoint::Node content = checkpoint::read(file);
    for (const auto& [name, tensor] : content.as<checkpoint::Node::Dict>())
      tensors[name] = tensor.as<at::Tensor>();
  }
  return tensors;
}

/// Takes a tensor out; undefined if there is none.
at::Tensor take_tensor(NamedTensors& tensors, const std::string& name) {
  const auto node = tensors.extract(name);
  return node.empty() ? at::Tensor() : node.mapped();
}

/// A file may have a tied matrix under any one of its names.
void fill_in_tied(StoredModel& model, at::Tensor matrix) {
  const std::vector<std::string> names = model.embedding_names();
  for (const std::string& name : names) {
    if (!matrix.defined() && model.weights.contains(name)) matrix = model.weights[name];
  }
  for (const std::string& name : names) {
    if (matrix.defined()) model.weights.emplace(name, matrix);
  }
}

void take_bart_weights(NamedTensors tensors, StoredModel& model) {
  const at::Tensor bias = take_tensor(tensors, "final_logits_bias");
  if (bias.defined() && bias.any().item<bool>()) {
    throw UserError(
        {"this BART has a final_logits_bias other than zero, which fairseq's has no place for",
         model.source, "use it with transformers"});
  }
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with("classification_head.") || name.starts_with("qa_outputs.")) continue;
    model.weights[name == "lm_head.weight"     ? "decoder.output_projection.weight"
                  : name.starts_with("model.") ? name.substr(name.find('.') + 1)
                                               : name] = tensor;
  }
  fill_in_tied(model, take_tensor(model.weights, "shared.weight"));
}

void take_roberta_weights(const NamedTensors& tensors, const hub::Settings& config,
                          StoredModel& model) {
  const std::string head = tasks::ClassificationHead().name;
  NamedTensors& weights = model.weights;
  for (const auto& [name, tensor] : tensors) {
    // A classifier of tokens, or of answers' spans, is of no use here.
    const bool unused = name.find("pooler.") != std::string::npos || name.ends_with("_ids") ||
                        name.starts_with("qa_outputs.") || name == "classifier.weight" ||
                        name == "classifier.bias";
    if (!unused) weights[roberta_name_in_fairseq(name, head)] = tensor;
  }
  if (const at::Tensor bias = take_tensor(weights, "encoder.lm_head.decoder.bias"); bias.defined())
    weights.emplace("encoder.lm_head.bias", bias);
  fill_in_tied(model, {});
  // With one sentence type, its embedding is part of every position's.
  const at::Tensor types = take_tensor(weights, "roberta.embeddings.token_type_embeddings.weight");
  const auto positions = weights.find("encoder.sentence_encoder.embed_positions.weight");
  if (types.defined() && positions != weights.end()) {
    if (types.dim() != 2 || types.size(0) == 0 || types.size(1) != positions->second.size(-1))
      config.fail("the embeddings of types and positions differ in width");
    positions->second = positions->second.to(at::kFloat).add(types[0]);
  }
  const auto classes = weights.find("classification_heads." + head + ".out_proj.weight");
  if (classes == weights.end() || classes->second.dim() != 2) return;
  const int64_t count = classes->second.size(0);
  model.blueprint.head = {head, count, count == 1 || config.text("problem_type") == "regression"};
  if (model.blueprint.head->regression) return;
  std::vector<std::string> labels = text::Dictionary().symbols();
  const hub::Settings names = config.part("id2label");
  for (int64_t i = 0; i < count; ++i)
    labels.push_back(names.text(std::to_string(i), fmt::format("LABEL_{}", i)));
  model.dictionaries.emplace(kLabel, text::Dictionary::restore(labels));
}

void take_vocabulary(const std::filesystem::path& folder, StoredModel& model) {
  auto vocabulary = data::HuggingFaceVocabulary::in(folder);
  const auto embedding = model.weights.find(model.embedding_names().front());
  if (!vocabulary || embedding == model.weights.end() || embedding->second.dim() != 2) return;
  // bart-large-cnn has no row for <mask>, and some models have spare rows.
  std::vector<std::string>& symbols = vocabulary->symbols;
  while (std::ssize(symbols) < embedding->second.size(0))
    symbols.push_back(fmt::format("madeupword{}", symbols.size()));
  symbols.resize(embedding->second.size(0));
  model.dictionaries.emplace(model.blueprint.head ? kSourceText : kTarget,
                             text::Dictionary::restore(symbols));
  model.blueprint.format.tokenizer = std::move(vocabulary->tokenizer);
}

}  // namespace

StoredModel read_hugging_face(const ModelFiles& files) {
  const hub::Settings config(files.path / "config.json");
  StoredModel model{.source = files.source,
                    .blueprint = {.shape = shape_of_hugging_face(files.path)}};
  TextFormat& format = model.blueprint.format;
  if (model.blueprint.shape.has_decoder()) {
    take_bart_weights(tensors_in(files.path), model);
    const hub::Settings generation(
        is_file(files.path / kGenerationFile) ? files.path / kGenerationFile : config.file());
    apply_generation_config(
        config::parse_yaml(generation.values().dump(), generation.file().string()), format);
  } else {
    take_roberta_weights(tensors_in(files.path), config, model);
    format.first_token = text::Dictionary::kBegin;
    format.separator = text::Dictionary::kEnd;
  }
  take_vocabulary(files.path, model);
  return model;
}

}  // namespace fairtrain::transformer
