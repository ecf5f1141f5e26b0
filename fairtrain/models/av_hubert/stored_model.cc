#include "fairtrain/models/av_hubert/stored_model.h"

#include "fairtrain/base/files.h"
#include "fairtrain/capabilities/unit_predictor.h"
#include "fairtrain/checkpoint/input.h"
#include "fairtrain/checkpoint/outline.h"
#include "fairtrain/checkpoint/summary.h"
#include "fairtrain/core/stored_weights.h"
#include "fairtrain/text/tokenizer.h"

namespace fairtrain::av_hubert {

namespace {

namespace fs = std::filesystem;
using checkpoint::Node;
using config::Value;

Value config_in(const Node& content, const fs::path& file) {
  const Node* stored = checkpoint::stored_config(content, file);
  if (stored == nullptr) throw UserError({.what = "this checkpoint stores no options"});
  return checkpoint::to_config(*stored, file);
}

Value find_pre_training_group(const Value& config, const fs::path& file,
                              const std::optional<std::string>& origin) {
  if (const Value* embedded = config.find("model.w2v_args.model");
      embedded != nullptr && embedded->is_container())
    return *embedded;
  const Value* named = config.find("model.w2v_path");
  const fs::path then = named != nullptr && !named->is_null() ? to_text(*named) : "";
  const fs::path beside =
      file.parent_path() / (then.has_filename() ? then.filename() : "pretrained.pt");
  for (const fs::path& candidate :
       {fs::path(origin.value_or("")), then, file.parent_path() / then, beside}) {
    if (!is_file(candidate)) continue;
    const Node content = checkpoint::read_outline(candidate);
    if (checkpoint::RunSummary::of(content).model_name == name_of(Kind::kPreTraining))
      return *config_in(content, candidate).find("model");
  }
  throw UserError({.what = fmt::format("this checkpoint does not record its architecture, and its "
                                       "pre-trained model '{}' was not found",
                                       then.string()),
                   .fix = fmt::format("put the pre-trained checkpoint at '{}'", beside.string())});
}

Dictionaries dictionaries_in(const Node& content, Kind kind) {
  Dictionaries all;
  const auto add = [&](std::string_view stream, const std::vector<std::string>& symbols) {
    if (!symbols.empty()) all.emplace(stream, text::Dictionary::restore(symbols));
    return !symbols.empty();
  };
  if (kind != Kind::kPreTraining) {
    if (add(kTarget, checkpoint::stored_symbols(content, kTarget))) return all;
    throw UserError({.what = "this checkpoint does not carry its dictionary",
                     .fix = "use the checkpoint as training wrote it"});
  }
  const Node* listed = content.find_path("task_state.dictionaries");
  for (int64_t set = 0;; ++set) {
    std::vector<std::string> symbols = checkpoint::stored_symbols(content, unit_stream(set));
    if (listed != nullptr && set < std::ssize(listed->as<Node::List>())) {
      for (const Node& symbol : listed->as<Node::List>()[set].at("symbols").as<Node::List>())
        symbols.push_back(symbol.as<std::string>());
    }
    if (!add(unit_stream(set), symbols)) return all;
  }
}

std::string piece_model_in(const Node& content) {
  if (const Node* pickled = content.find_path("task_state.s2s_tokenizer.sp"))
    return pickled->as<std::string>();
  return checkpoint::stored_attachments(content)[text::Tokenizer::kPieceModel];
}

/// No option of the original gives the ResNet's widths, so the weights do.
void measure_weights(const NamedTensors& weights, Blueprint& blueprint) {
  const std::string prefix = encoder_prefix(blueprint.options.kind);
  const auto sizes_of = [&](const std::string& name) {
    const auto found = weights.find(prefix + name);
    return found != weights.end() && found->second.dim() >= 2 ? found->second.sizes().vec()
                                                              : std::vector<int64_t>();
  };
  for (size_t stage = 0; stage < blueprint.architecture.resnet_widths.size(); ++stage) {
    const std::vector<int64_t> sizes = sizes_of(
        fmt::format("feature_extractor_video.resnet.trunk.layer{}.0.conv1.weight", stage + 1));
    if (!sizes.empty()) blueprint.architecture.resnet_widths[stage] = sizes[0];
  }
  const std::vector<int64_t> audio = sizes_of("feature_extractor_audio.proj.weight"),
                             embeddings = sizes_of("label_embs_concat");
  if (audio.empty())
    throw UserError({.what = "the model has no tensor 'feature_extractor_audio.proj.weight'",
                     .fix = "use a whole model, as its trainer saved it"});
  blueprint.architecture.audio_width = audio[1];
  // A run on video alone need not have stated it.
  blueprint.format.stacked_frames = std::max<int64_t>(audio[1] / audio::LogFilterBank::kFilters, 1);
  if (blueprint.options.kind != Kind::kPreTraining) blueprint.carried_embeddings = embeddings;
  if (blueprint.symbols.empty() && !embeddings.empty()) blueprint.symbols = {embeddings[0]};
}

StoredModel read_stored_model(const ModelFiles& files, Kind kind,
                              const std::optional<std::string>& origin) {
  StoredModel model{.source = files.source,
                    .config = config_in(files.content, files.path),
                    .weights = weights_in(files.content),
                    .dictionaries = dictionaries_in(files.content, kind)};
  const config::Reader reader(model.config, config::Reader::Unknown::kIgnore);
  config::Section task = reader.section("task");
  Blueprint& blueprint = model.blueprint;
  blueprint.options = ModelOptions::declare(reader, kind);
  blueprint.format = data::ClipFormat::declare(task);
  reader.finish();
  blueprint.pre_training_group = kind == Kind::kPreTraining
                                     ? *model.config.find("model")
                                     : find_pre_training_group(model.config, files.path, origin);
  blueprint.architecture = read_stored_group<Architecture>(blueprint.pre_training_group);
  for (int64_t set = 0; set < std::ssize(model.dictionaries); ++set) {
    blueprint.symbols.push_back(
        model.dictionaries.at(kind == Kind::kPreTraining ? unit_stream(set) : std::string(kTarget))
            .size());
  }
  if (kind == Kind::kSeq2Seq) blueprint.piece_model = piece_model_in(files.content);
  measure_weights(model.weights, blueprint);
  blueprint.describe(model.config);
  return model;
}

}  // namespace

std::optional<Kind> kind_of(const ModelFiles& files) {
  for (const Kind kind : kKinds) {
    if (files.type == name_of(kind) && files.content.find("model") != nullptr) return kind;
  }
  return std::nullopt;
}

StoredModel StoredModel::read(const ModelFiles& files, const std::optional<std::string>& origin) {
  const std::optional<Kind> kind = kind_of(files);
  if (!kind) {
    throw UserError({fmt::format("this is not an AV-HuBERT checkpoint{}",
                                 files.type ? fmt::format(": its model is '{}'", *files.type) : ""),
                     files.source, "name one of av_hubert, av_hubert_seq2seq or av_hubert_ctc"});
  }
  try {
    return read_stored_model(files, *kind, origin);
  } catch (const UserError& error) {
    throw checkpoint::placed_at(error, files.path);
  }
}

std::unique_ptr<AvModel> StoredModel::build(Runtime runtime) const {
  std::unique_ptr<AvModel> model = AvModel::make(blueprint, runtime);
  allocate_stored(model->parameters(), weights, source);
  return model;
}

}  // namespace fairtrain::av_hubert
