#include "fairtrain/models/zipformer/stored_model.h"

#include <algorithm>

#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/input.h"
#include "fairtrain/core/stored_weights.h"
#include "fairtrain/models/zipformer/icefall_run.h"
#include "fairtrain/models/zipformer/measured_shape.h"
#include "fairtrain/text/transducer_tokens.h"

namespace fairtrain::zipformer {
namespace {

namespace fs = std::filesystem;

/// icefall stores its flags at the top level.
config::Value config_of_icefall(const ModelFiles& files) {
  config::Value config;
  config.set("model._name", config::Value(std::string(kModelName)));
  for (const char* key :
       {"num_heads", "encoder_unmasked_dim", "chunk_size", "left_context_frames", "bpe_model"}) {
    const checkpoint::Node* flag = files.content.find(key);
    if (flag != nullptr)
      config.set(config::join_path(key == std::string_view("bpe_model") ? "task" : "model", key),
                 checkpoint::to_config(*flag, files.source));
  }
  return config;
}

/// The stored path is relative to the recipe's folder, somewhere above the checkpoint.
fs::path find_tokens(const config::Value& config, const fs::path& checkpoint) {
  constexpr int kFoldersAbove = 3;
  fs::path folder = fs::absolute(checkpoint).parent_path();
  std::vector<fs::path> places = {folder / "tokens.txt", folder / "bpe.model"};
  const config::Value* stated = config.find("task.bpe_model");
  if (stated != nullptr && stated->get<std::string>() != nullptr) {
    const std::string& path = *stated->get<std::string>();
    for (int up = 0; up <= kFoldersAbove; ++up, folder = folder.parent_path())
      places.push_back(folder / path);
  }
  const auto found = std::ranges::find_if(places, is_file);
  return found != places.end() ? *found : fs::path();
}

std::optional<text::Dictionary> choose_tokens(const ModelFiles& files, const StoredModel& model,
                                              const fs::path& named) {
  const std::vector<std::string> stored = checkpoint::stored_symbols(files.content, kTarget);
  if (named.empty() && std::ssize(stored) == model.symbols) return text::transducer_tokens(stored);
  const fs::path file = named.empty() ? find_tokens(model.config, files.path) : named;
  if (file.empty()) return std::nullopt;
  text::Dictionary tokens = text::read_transducer_tokens(file);
  if (tokens.size() != model.symbols) {
    if (named.empty()) return std::nullopt;
    throw UserError(
        {fmt::format("the file has {} tokens, and the model has {}", tokens.size(), model.symbols),
         file.string(), "name the tokens that the model was trained with"});
  }
  if (named.empty()) log::info("the model's tokens are those of {}", file.string());
  return tokens;
}

}  // namespace

bool holds_zipformer(const ModelFiles& files) {
  const checkpoint::Node* weights = files.content.find("model");
  const auto has = [&](const std::string& name) {
    return weights->find(name) != nullptr || weights->find("module." + name) != nullptr;
  };
  return weights != nullptr && files.type.value_or(kModelName) == kModelName &&
         has("encoder_embed.convnext.depthwise_conv.weight");
}

StoredModel StoredModel::read(const ModelFiles& files, const config::Value& options,
                              const fs::path& tokens_file) {
  if (!holds_zipformer(files))
    throw UserError({"this is not a Zipformer's checkpoint", files.source,
                     "name one of fairtrain's, or of icefall's zipformer recipe"});
  const checkpoint::Node* ours = checkpoint::fairtrain_part(files.content, files.path);
  StoredModel model{.source = files.source,
                    .config = ours != nullptr
                                  ? checkpoint::to_config(ours->at("config"), files.source)
                                  : config_of_icefall(files)};
  try {
    for (const auto& [name, tensor] : tensors_of(files.content.at("model")))
      model.weights[name] = tensor.as<at::Tensor>();
    if (!options.is_null()) model.config.put_all("model", options);
    model.shape = Shape::of(measure_shape(model.weights, *model.config.find("model")));
    model.symbols = measure_symbols(model.weights);
  } catch (const UserError& error) {
    throw checkpoint::placed_at(error, files.path);
  }
  model.config.put_all("model", model.shape.to_config());
  model.tokens = choose_tokens(files, model, tokens_file);
  return model;
}

const text::Dictionary& StoredModel::require_tokens() const {
  if (tokens) return *tokens;
  throw UserError({"this checkpoint does not carry its tokens", source,
                   "name its tokens.txt or bpe.model with --tokens, or put that file beside it"});
}

std::unique_ptr<Zipformer> StoredModel::build(Runtime runtime) const {
  const config::Reader reader(config, config::Reader::Unknown::kIgnore);
  Options options = Options::declare(reader);
  reader.finish();
  auto model = std::make_unique<Zipformer>(shape, std::move(options), symbols, runtime);
  allocate_stored(model->parameters(), weights, source);
  return model;
}

}  // namespace fairtrain::zipformer
