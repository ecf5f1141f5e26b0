#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>
#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/checkpoint/foreign.h"
#include "fairtrain/checkpoint/peft.h"
#include "fairtrain/models/transformer/convert/export.h"
#include "fairtrain/models/transformer/convert/generation.h"
#include "fairtrain/models/transformer/convert/hugging_face_names.h"
#include "fairtrain/models/transformer/convert/hugging_face_shape.h"
#include "fairtrain/models/transformer/stacks.h"

namespace fairtrain::transformer {
namespace {

using Json = nlohmann::json;

void write_json(const std::filesystem::path& file, const Json& content) {
  write_file(file, content.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

NamedTensors roberta_tensors(const StoredModel& model) {
  const Blueprint& blueprint = model.blueprint;
  NamedTensors tensors;
  for (const auto& [name, tensor] : whole_weights(model)) {
    const bool tied = name == "encoder.lm_head.weight" && blueprint.shape.share_output;
    if (name.ends_with(".version") || tied ||
        (blueprint.head && name.starts_with("encoder.lm_head.")))
      continue;
    tensors[roberta_name_in_transformers(name, blueprint.head ? blueprint.head->name : "")] =
        tensor.as<at::Tensor>();
  }
  if (tensors.contains("lm_head.decoder.weight"))
    tensors["lm_head.decoder.bias"] = tensors["lm_head.bias"];
  tensors["roberta.embeddings.token_type_embeddings.weight"] =
      at::zeros({1, blueprint.shape.encoder.width});
  return tensors;
}

NamedTensors encoder_decoder_tensors(const StoredModel& model, bool has_shared_matrix,
                                     int64_t positions) {
  const std::vector<std::string> embeddings = model.embedding_names();
  NamedTensors tensors;
  for (const auto& [name, node] : whole_weights(model)) {
    at::Tensor tensor = node.as<at::Tensor>();
    if (name.ends_with(".version") || name.ends_with("_float_tensor")) continue;
    // transformers has one number of positions for both stacks.
    if (name.ends_with("embed_positions.weight"))
      tensor = at::cat({tensor, tensor.new_zeros({kFirstPosition + positions - tensor.size(0),
                                                  tensor.size(1)})});
    const bool is_shared = has_shared_matrix && std::ranges::count(embeddings, name) > 0;
    tensors[is_shared ? "model.shared.weight" : "model." + name] = tensor;
  }
  return tensors;
}

/// Symbols with their ids. `spell` gives the name under which a symbol is listed.
Json vocabulary_json(const text::Dictionary& dictionary,
                     const std::function<std::string(const std::string&)>& spell) {
  Json ids;
  for (int64_t id = 0; id < dictionary.size(); ++id) ids[spell(dictionary.symbols()[id])] = id;
  return ids;
}

bool write_byte_level_tokenizer(const StoredModel& model, const std::string& type,
                                const std::filesystem::path& folder) {
  const std::optional<text::Tokenizer>& tokenizer = model.blueprint.format.tokenizer;
  if (!tokenizer || tokenizer->gpt2() == nullptr || (type != "bart" && type != "roberta"))
    return false;
  const text::Dictionary& dictionary = tasks::source_dictionary(model.dictionaries);
  const auto& pieces = tokenizer->gpt2()->pieces();
  if (!std::ranges::all_of(pieces, [&](const auto& piece) {
        return dictionary.find(piece.first) || piece.second == "<|endoftext|>";
      }))
    return false;
  write_json(folder / "vocab.json", vocabulary_json(dictionary, [&](const std::string& symbol) {
               const auto found = pieces.find(symbol);
               return found == pieces.end() ? symbol : found->second;
             }));
  write_file(folder / "merges.txt", tokenizer->files().at(text::Tokenizer::kGpt2Merges));
  write_json(folder / "tokenizer_config.json",
             {{"tokenizer_class", type == "bart" ? "BartTokenizer" : "RobertaTokenizer"},
              {"model_max_length", model.blueprint.shape.encoder.max_positions}});
  return true;
}

void write_vocabularies(const StoredModel& model, const std::string& type,
                        const std::filesystem::path& folder) {
  if (!model.dictionaries.contains(kSourceText) && !model.dictionaries.contains(kTarget)) {
    return log::notice(
        "the model has no dictionary, so the folder gets no tokenizer. To add one, put its "
        "dict.txt files beside the checkpoint");
  }
  if (write_byte_level_tokenizer(model, type, folder)) return;
  const auto as_it_is = [](const std::string& symbol) { return symbol; };
  write_json(folder / "vocab-src.json",
             vocabulary_json(tasks::source_dictionary(model.dictionaries), as_it_is));
  if (model.blueprint.shape.has_decoder())
    write_json(folder / "vocab-tgt.json",
               vocabulary_json(model.dictionaries.at(std::string(kTarget)), as_it_is));
  log::notice(
      "only BART and RoBERTa with all of a GPT-2 BPE get a tokenizer for transformers; "
      "vocab-src.json and vocab-tgt.json have this model's ids");
}

void add_labels(const StoredModel& model, Json& config) {
  const tasks::ClassificationHead& head = *model.blueprint.head;
  const auto labels = model.dictionaries.find(kLabel);
  for (int64_t i = 0; i < head.classes; ++i) {
    const int64_t id = text::Dictionary::kSpecials + i;
    const std::string label = labels != model.dictionaries.end() && id < labels->second.size()
                                  ? labels->second.symbols()[id]
                                  : fmt::format("LABEL_{}", i);
    config["id2label"][std::to_string(i)] = label;
    config["label2id"][label] = i;
  }
  config["problem_type"] = head.regression ? "regression" : "single_label_classification";
}

}  // namespace

void export_peft(const StoredModel& model, const ModelFiles& files,
                 const std::filesystem::path& folder) {
  const Blueprint& blueprint = model.blueprint;
  if (blueprint.shape.has_decoder())
    return checkpoint::write_peft(
        files, [](const std::string& name) { return "model." + name; }, {}, folder);
  NamedTensors head = roberta_tensors(model);
  std::erase_if(head, [](const auto& entry) { return !entry.first.starts_with("classifier."); });
  checkpoint::write_peft(
      files,
      [&](const std::string& name) {
        return roberta_name_in_transformers(name, blueprint.head ? blueprint.head->name : "");
      },
      head, folder);
}

void export_hugging_face(const StoredModel& model, const std::filesystem::path& folder) {
  Json config = Json::parse(to_json(hugging_face_config(model.blueprint)));
  const auto type = config["model_type"].get<std::string>();
  if (model.blueprint.head) add_labels(model, config);
  write_json(folder / "config.json", config);
  if (type == "roberta") {
    checkpoint::write_safetensors(folder / "model.safetensors", roberta_tensors(model));
  } else {
    checkpoint::write_safetensors(
        folder / "model.safetensors",
        encoder_decoder_tensors(model, type != "fsmt",
                                config["max_position_embeddings"].get<int64_t>()));
    write_json(folder / kGenerationFile,
               Json::parse(to_json(generation_config_of(model.blueprint.format))));
  }
  write_vocabularies(model, type, folder);
}

}  // namespace fairtrain::transformer
