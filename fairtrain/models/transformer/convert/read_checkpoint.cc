#include <ATen/ops/full.h>

#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/models/transformer/convert/generation.h"
#include "fairtrain/models/transformer/convert/stored_model.h"
#include "fairtrain/tasks/text/sentence_pairs.h"

namespace fairtrain::transformer {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;
using config::Value;

/// The run's options by group. Old files have one flat table, which then stands for each group.
Value options_in(const ModelFiles& files) {
  if (const Node* grouped = checkpoint::stored_config(files.content, files.path))
    return checkpoint::to_config(*grouped, files.source);
  const Value flat = checkpoint::to_config(files.content.at("args"), files.source);
  return Value(Value::Map{{"model", flat}, {"task", flat}, {"criterion", flat}});
}

/// Refuses the unsupported options that change no tensor, which the weights alone would not reveal.
void refuse_lacking_options(const Value& options, const std::string& source) {
  for (const char* key : {"cross_self_attention", "merge_src_tgt_embed"}) {
    const Value* value = options.find(std::string("model.") + key);
    if (value == nullptr || *value != Value(true)) continue;
    throw UserError({fmt::format("fairtrain lacks fairseq's {}, which this model uses", key),
                     source, "run it with fairseq"});
  }
}

std::string modern_name(std::string name, const Shape& shape) {
  if (!shape.has_decoder() && name.starts_with("decoder.")) name.replace(0, 2, "en");
  name = replace_all(name, ".emb_layer_norm.", ".layernorm_embedding.");
  const std::vector<const char*> norms = name.starts_with("decoder.")
                                             ? std::vector{"self_attn", "encoder_attn", "final"}
                                             : std::vector{"self_attn", "final"};
  for (size_t i = 0; i < norms.size(); ++i)
    name = replace_all(name, fmt::format(".layer_norms.{}.", i),
                       fmt::format(".{}_layer_norm.", norms[i]));
  return name == "decoder.embed_out" ? "decoder.output_projection.weight" : name;
}

void read_weights(const Node& content, StoredModel& model) {
  Shape& shape = model.blueprint.shape;
  NamedTensors& weights = model.weights;
  for (const auto& [stored_name, node] : content.at("model").as<Node::Dict>()) {
    const std::string name = modern_name(stored_name, shape);
    const auto& tensor = node.as<at::Tensor>();
    const size_t fused = name.find("in_proj_");
    model.has_old_layout =
        model.has_old_layout || name != stored_name || fused != std::string::npos;
    if (fused != std::string::npos && tensor.dim() > 0 && tensor.size(0) % 3 == 0) {
      const std::vector<at::Tensor> parts = tensor.chunk(3);
      for (size_t i = 0; i < parts.size(); ++i)
        weights[replace_all(name, "in_proj_", fmt::format("{}_proj.", "qkv"[i]))] = parts[i];
    } else if (!name.ends_with("embed_positions.weights")) {  // Very old files store the sinusoids.
      weights[name] = tensor;
    }
  }
  if (shape.has_decoder() && shape.share_output &&
      weights.contains("decoder.embed_tokens.weight")) {
    weights.emplace("decoder.output_projection.weight", weights["decoder.embed_tokens.weight"]);
  }
  const auto version = [&](const std::string& prefix) {
    return Node(weights.try_emplace(prefix + "version", at::full({1}, 1.0)).first->second).number();
  };
  shape.encoder.may_end_in_norm = version(encoder_prefix(shape)) >= 2;
  if (shape.has_decoder() && version("decoder.") <= 2) shape.decoder.may_end_in_norm = false;
}

/// The head that the run trained, or else the first that the file has.
std::optional<tasks::ClassificationHead> head_of(const NamedTensors& weights,
                                                 config::Section criterion) {
  constexpr std::string_view kStart = "classification_heads.", kEnding = ".out_proj.weight";
  const auto trained = criterion.optional<std::string>("classification_head_name", "");
  std::optional<tasks::ClassificationHead> head;
  for (const auto& [name, tensor] : weights) {
    if (!name.starts_with(kStart) || !name.ends_with(kEnding) ||
        name.size() <= kStart.size() + kEnding.size() || tensor.dim() != 2)
      continue;
    const std::string own =
        name.substr(kStart.size(), name.size() - kStart.size() - kEnding.size());
    if (!head || own == trained)
      head = {own, tensor.size(0), criterion.option("regression_target", false, "")};
  }
  return head;
}

/// The dictionaries that a folder has for a model, as fairseq's data and its published models do.
Dictionaries dictionaries_in(const fs::path& folder, tasks::Languages languages,
                             const Blueprint& blueprint) {
  using text::Dictionary;
  const auto has = [&](const std::string& language) {
    return is_file(folder / fmt::format("dict.{}.txt", language));
  };
  if (blueprint.shape.has_decoder() && fs::is_directory(folder)) {
    try {
      languages = languages.completed_from(folder);
    } catch (const UserError&) {
      languages = {"source", "target"};  // As beside fairseq's fine-tuned BART models.
    }
    if (has(languages.source) && has(languages.target)) return languages.read_dictionaries(folder);
  }
  Dictionaries found;
  for (const char* name : {"input0/dict.txt", "dict.txt"}) {
    if (found.empty() && is_file(folder / name))
      found.emplace(blueprint.head ? kSourceText : kTarget, Dictionary::read(folder / name));
  }
  if (!found.empty() && blueprint.head && is_file(folder / "label/dict.txt"))
    found.emplace(kLabel, Dictionary::read(folder / "label/dict.txt"));
  return found;
}

void find_dictionaries(const ModelFiles& files, const fs::path& data_folder, config::Section task,
                       StoredModel& model) {
  for (const std::string_view stream : {kSourceText, kTarget, kLabel}) {
    const std::vector<std::string> symbols = checkpoint::stored_symbols(files.content, stream);
    if (!symbols.empty()) model.dictionaries.emplace(stream, text::Dictionary::restore(symbols));
  }
  const auto text = [&](const char* key) {
    return task.optional<std::string>(key, "").value_or("");
  };
  model.languages = {text("source_lang"), text("target_lang")};
  for (const fs::path& folder : {data_folder, fs::absolute(files.path).parent_path()}) {
    if (model.dictionaries.empty() && !folder.empty())
      model.dictionaries = dictionaries_in(folder, model.languages, model.blueprint);
  }
}

}  // namespace

StoredModel read_checkpoint(const ModelFiles& files, const fs::path& data_folder) {
  const Value options = options_in(files);
  refuse_lacking_options(options, files.source);
  const config::Reader reader(options, config::Reader::Unknown::kIgnore);
  config::Section task = reader.section("task");
  StoredModel model{
      .source = files.source,
      .blueprint = {.shape = declare_shape(reader, *find_architecture(files.type.value()))}};
  Blueprint& blueprint = model.blueprint;
  for (const auto& [key, stack] : {std::pair{"max_source_positions", &blueprint.shape.encoder},
                                   {"max_target_positions", &blueprint.shape.decoder}}) {
    if (stack->max_positions == 0)
      stack->max_positions = task.option<int64_t>(key, 0, "", config::in_range(0, 1 << 20));
  }
  reader.finish();
  read_weights(files.content, model);

  TextFormat& format = blueprint.format;
  const checkpoint::Attachments attachments = checkpoint::stored_attachments(files.content);
  const bool ours = checkpoint::fairtrain_part(files.content, files.path) != nullptr;
  format.tokenizer = ours ? text::Tokenizer::of(attachments, files.source)
                          : data::tokenizer_in(fs::absolute(files.path).parent_path());
  if (!blueprint.shape.has_decoder()) {
    blueprint.head = head_of(model.weights, reader.section("criterion"));
    const config::Range id = config::in_range(0, text::Dictionary::kMostSymbols);
    // A file of another task states neither token, and gets those of fairseq's Python interface.
    const bool states_tokens = options.find("task.init_token") != nullptr;
    format.first_token =
        states_tokens ? task.optional<int64_t>("init_token", "", id) : text::Dictionary::kBegin;
    if (blueprint.head)
      format.separator = states_tokens ? task.optional<int64_t>("separator_token", "", id)
                                       : text::Dictionary::kEnd;
  } else if (const auto found = attachments.find(kGenerationFile); found != attachments.end()) {
    apply_generation_config(config::parse_yaml(found->second, files.source), format);
  } else if (blueprint.shape.kind == Kind::kBart && !ours) {
    // As fairseq's Python interface does, through which its summaries were published.
    format.first_token = text::Dictionary::kBegin;
    format.forces_first_token = true;
  }
  find_dictionaries(files, data_folder, task, model);
  return model;
}

}  // namespace fairtrain::transformer
