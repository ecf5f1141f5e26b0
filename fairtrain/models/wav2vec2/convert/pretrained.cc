#include "fairtrain/models/wav2vec2/convert/pretrained.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/checkpoint/input.h"
#include "fairtrain/models/wav2vec2/convert/adapters.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_config.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"
#include "fairtrain/models/wav2vec2/convert/pretrained_shape.h"
#include "fairtrain/models/wav2vec2/convert/pretrained_weights.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::wav2vec2 {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;

struct ModelType {
  std::string_view name;
  Variant variant;
  bool fine_tuned;
};

constexpr auto kModelTypes = std::to_array<ModelType>({
    {"wav2vec2", Variant::kWav2Vec2, false},
    {"wav2vec_ctc", Variant::kWav2Vec2, true},
    {"wav2vec_ctc2", Variant::kWav2Vec2, true},
    {"wav2vec_ctc3", Variant::kWav2Vec2, true},
    {kSeq2SeqModelName, Variant::kWav2Vec2, true},
    {kClassifierModelName, Variant::kWav2Vec2, true},
    {"data2vec_audio", Variant::kWav2Vec2, false},
    {"hubert", Variant::kHubert, false},
    {"hubert_ctc", Variant::kHubert, true},
});

/// A run's options: a tree of groups, or the one flat table that fairseq had until late 2020.
class RunOptions {
 public:
  explicit RunOptions(const Node& options) : options_(&options) {}

  const Node& group(std::string_view name) const {
    const Node* found = options_->find(name);
    return found != nullptr && found->get<Node::Dict>() != nullptr ? *found : *options_;
  }

  /// The model's type; null if the options name none. Throws UserError if it is not one of ours.
  const ModelType* model_type(const std::string& source) const {
    const Node* name = group("model").find("_name");
    if (name == nullptr) name = group("model").find("arch");
    if (name == nullptr) return nullptr;
    const auto type = std::ranges::find(kModelTypes, name->as<std::string>(), &ModelType::name);
    if (type != kModelTypes.end()) return &*type;
    refuse_model(fmt::format("an encoder of the type '{}'", name->as<std::string>()), source);
  }

 private:
  const Node* options_;
};

/// What a checkpoint's options say.
struct Description {
  RunOptions run;
  Variant variant;
  /// The run that shaped the encoder; absent if a fine-tuned model only points to it.
  std::optional<RunOptions> pretraining;
};

Description describe(const Node& content, const fs::path& path) {
  const Node* ours = checkpoint::fairtrain_part(content, path);
  const Node* options = ours != nullptr ? ours->find("config") : content.find("args");
  if (options == nullptr) options = content.find("cfg");
  if (options == nullptr) throw UserError({.what = "this checkpoint stores no options"});
  const RunOptions run(*options);
  const ModelType* type = run.model_type(path.string());
  if (type == nullptr) throw UserError({.what = "this checkpoint does not name its model"});
  if (!type->fine_tuned) return {run, type->variant, run};

  const Node* embedded = run.group("model").find("w2v_args");
  if (embedded == nullptr) return {run, type->variant, std::nullopt};
  const RunOptions pretraining(*embedded);
  const ModelType* encoder = pretraining.model_type(path.string());
  return {run, (encoder != nullptr ? encoder : type)->variant, pretraining};
}

config::Value architecture_of(const RunOptions& pretraining, const std::string& source) {
  return architecture_from_options(checkpoint::to_config(pretraining.group("model"), source),
                                   source);
}

std::string encoder_name(const std::string& name) {
  for (const std::string_view prefix : {kEncoderName, kSeq2SeqEncoderName}) {
    if (name.starts_with(fmt::format("{}.", prefix))) return name.substr(prefix.size() + 1);
  }
  return name;
}

MeasuredShape measure(const Node& content, const fs::path& path) {
  WeightShapes shapes;
  for (const auto& [name, value] : content.at("model").as<Node::Dict>()) {
    const auto* tensor = value.get<at::Tensor>();
    if (tensor != nullptr) shapes[encoder_name(name)] = tensor->sizes().vec();
  }
  return MeasuredShape::of(shapes, path.string());
}

struct Origin {
  Node content;
  std::string obstacle;  ///< Why the file will not do; empty if it will.
};

/// Opens what may be the pre-trained model of an encoder with `shape`.
Origin open_origin(const fs::path& file, const MeasuredShape& shape) {
  try {
    Node content = checkpoint::read(file);
    if (describe(content, file).pretraining && measure(content, file) == shape) {
      return {.content = std::move(content)};
    }
    return {.obstacle = fmt::format("'{}' is not the model that it was tuned from", file.string())};
  } catch (const UserError& error) {
    return {.obstacle = fmt::format("'{}' cannot be used ({})", file.string(),
                                    error.problems().front().what)};
  }
}

/// For a fine-tuned checkpoint without `w2v_args`, as fairseq's hubert_ctc can write.
config::Value recover_architecture(const Node& content, const RunOptions& run,
                                   const fs::path& path) {
  const MeasuredShape shape = measure(content, path);
  const Node* stored = run.group("model").find("w2v_path");
  const fs::path original = stored != nullptr ? stored->as<std::string>() : "";
  const fs::path beside = path.parent_path() / original.filename();

  std::string obstacle = fmt::format("its pre-trained model '{}' was not found", original.string());
  for (const fs::path& candidate : {original, path.parent_path() / original, beside}) {
    std::error_code error;
    if (!fs::is_regular_file(candidate, error)) continue;
    const Origin origin = open_origin(candidate, shape);
    obstacle = origin.obstacle;
    if (obstacle.empty()) {
      return architecture_of(*describe(origin.content, candidate).pretraining, candidate.string());
    }
  }
  if (std::optional<PublishedModel> published = published_model(shape, path.string())) {
    log::notice(
        "{} does not record its architecture, and {}. Its weights have the sizes of the published "
        "{} model, so that model's heads, strides, activation and norm order are assumed.",
        path.string(), obstacle, published->name);
    return std::move(published->architecture);
  }
  throw UserError(
      {.what = fmt::format("this checkpoint does not record its attention heads, convolution "
                           "strides, activation or norm order, and {}",
                           obstacle),
       .fix = original.has_filename()
                  ? fmt::format("put the pre-trained checkpoint at '{}'", beside.string())
                  : "store the pre-training config in its cfg.model.w2v_args"});
}

/// An option of the task: the last run's, else that of pre-training.
template <class T>
std::optional<T> task_option(const Description& description, std::string_view key) {
  const Node* value = description.run.group("task").find(key);
  if (value == nullptr && description.pretraining) {
    value = description.pretraining->group("task").find(key);
  }
  return value != nullptr ? std::optional(value->as<T>()) : std::nullopt;
}

std::optional<PretrainedHead> named_head(Pretrained& model, std::string_view name,
                                         std::vector<std::string> symbols) {
  std::optional<PretrainedHead> head = take_head(model, std::string(name));
  if (!head) return head;
  if (!symbols.empty() && std::ssize(symbols) != head->weight.size(0)) {
    throw UserError({.what = fmt::format("the output layer has {} rows but its dictionary has {} "
                                         "symbols",
                                         head->weight.size(0), symbols.size()),
                     .fix = "use the checkpoint as training wrote it"});
  }
  head->symbols = std::move(symbols);
  return head;
}

/// Moves the decoder's weights, and those of the projection before it, out of `model.weights`.
PretrainedDecoder take_decoder(Pretrained& model, const RunOptions& run,
                               std::vector<std::string> symbols) {
  if (symbols.empty())
    throw UserError({.what = "this checkpoint does not carry its dictionary",
                     .fix = "use the checkpoint as training wrote it"});
  config::Value root;
  root.set("model", checkpoint::to_config(run.group("model"), model.source));
  const config::Reader reader(std::move(root), config::Reader::Unknown::kIgnore);
  config::Section section = reader.section("model");
  PretrainedDecoder decoder{.options = nn::SpeechDecoderOptions::declare(section),
                            .symbols = std::move(symbols)};
  reader.finish();
  for (auto next = model.weights.begin(); next != model.weights.end();) {
    const auto weight = next++;
    if (weight->first.starts_with("decoder.") || weight->first.starts_with("encoder.proj."))
      decoder.weights.insert(model.weights.extract(weight));
  }
  return decoder;
}

Pretrained convert(const Node& content, const fs::path& path, const std::string& language) {
  const Description description = describe(content, path);
  Pretrained model = {.source = path.string(),
                      .variant = description.variant,
                      .normalize = task_option<bool>(description, "normalize"),
                      .sample_rate = task_option<int64_t>(description, "sample_rate")};
  for (const char* key :
       {"fairtrain.config.criterion.post_process", "cfg.criterion.post_process"}) {
    const Node* joining = content.find_path(key);
    if (joining != nullptr && joining->get<std::string>() != nullptr) {
      model.post_process = joining->as<std::string>();
    }
  }
  model.architecture = description.pretraining
                           ? architecture_of(*description.pretraining, model.source)
                           : recover_architecture(content, description.run, path);
  add_weights(model, content.at("model"), encoder_name);
  const Node& chosen = language.empty() ? content : adapter_in_checkpoint(content, language);
  if (!language.empty()) add_weights(model, chosen.at("model"), encoder_name);
  model.head = named_head(model, kHeadName, checkpoint::stored_symbols(chosen, kTarget));
  if (description.run.model_type(model.source)->name == kClassifierModelName) {
    std::vector<std::string> classes = checkpoint::stored_symbols(content, kLabel);
    classes.erase(classes.begin(),
                  classes.begin() + std::min(text::Dictionary::kSpecials, std::ssize(classes)));
    model.classifier = take_classifier(model, std::move(classes));
    model.classifier->mixes_before_norm =
        content.find_path(fmt::format("fairtrain.config.{}", kMixesBeforeNormKey)) != nullptr;
  }
  model.second_head =
      named_head(model, kSecondHeadName, checkpoint::stored_symbols(content, kSecondTarget));
  if (description.run.model_type(model.source)->name == kSeq2SeqModelName) {
    model.decoder =
        take_decoder(model, description.run, checkpoint::stored_symbols(content, kTarget));
    if (const auto joining = task_option<std::string>(description, "eval_wer_post_process"))
      model.post_process = joining;
  }
  if (const Node* first = content.find_path(fmt::format("fairtrain.config.{}", kStartedFromKey))) {
    const bool hubert = first->as<std::string>() == pre_training_name(Variant::kHubert);
    model.started_from = hubert ? Variant::kHubert : Variant::kWav2Vec2;
  }
  const Node* trims = description.run.group("task").find("del_silence");
  model.drop_silence = trims != nullptr && trims->as<bool>();
  return model;
}

}  // namespace

std::string extra_layer_weight(int64_t layer) {
  return fmt::format("{}.{}.self_attn_layer_norm.weight", kExtraLayersName, layer);
}

int64_t Pretrained::extra_layers() const {
  int64_t count = 0;
  while (weights.contains(extra_layer_weight(count))) ++count;
  return count;
}

bool was_reshaped(const Node& content) {
  const Node* adapters = content.find_path("fairtrain.config.model.new_adapters");
  return content.find_path("fairtrain.config.model.keep_layers") != nullptr ||
         (adapters != nullptr && adapters->number() > 0);
}

bool recognizes(const checkpoint::ModelFiles& files) {
  if (files.is_folder) return is_hugging_face_encoder(files.type.value_or(""));
  return std::ranges::count(kModelTypes, files.type.value_or(""), &ModelType::name) > 0 &&
         files.content.find("model") != nullptr;
}

std::vector<std::string> files_to_fetch(const checkpoint::ModelFiles& files) {
  if (!recognizes(files)) files.refuse_type(kFamilyName);
  read_hugging_face_config(files.path);
  std::vector<std::string> names = hugging_face_side_files();
  if (!files.language.empty())
    std::ranges::copy(adapter_file_names(files.language), std::back_inserter(names));
  return names;
}

Pretrained read_pretrained(const checkpoint::ModelFiles& files) {
  if (!recognizes(files)) files.refuse_type(kFamilyName);
  if (files.is_folder) return read_hugging_face(files);
  try {
    return convert(files.content, files.path, files.language);
  } catch (const UserError& error) {
    throw checkpoint::placed_at(error, files.path);
  }
}

Pretrained read_pretrained(const fs::path& source) {
  return read_pretrained(checkpoint::ModelFiles::open(source, files_to_fetch));
}

}  // namespace fairtrain::wav2vec2
