#include "fairtrain/models/wav2vec2/convert/source.h"

#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/models/wav2vec2/convert/export.h"
#include "fairtrain/models/wav2vec2/convert/transfer.h"

namespace fairtrain::wav2vec2 {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;
using config::Value;

Pretrained read_start(const StartingPoint& start, const SourceOptions& options) {
  if (start.is_folder) return read_pretrained(start.file);
  const Node* config = checkpoint::stored_config(start.content, start.file);
  Value stored = config != nullptr ? checkpoint::to_config(*config, start.file) : Value();
  Node content = start.content;
  if (content.find("cfg") != nullptr && options.path && fs::exists(*options.path)) {
    // fairseq's hubert_ctc stores no shape, only the path that its first model had then.
    stored.set("model.w2v_path", Value(fs::absolute(*options.path).string()));
    content.set("cfg", checkpoint::from_config(stored));
  }
  const Value* flag = stored.find(kFromHuggingFaceKey);
  Pretrained model = read_pretrained(ModelFiles::of_checkpoint(content, start.file));
  model.from_hugging_face = start.continues && flag != nullptr && *flag == Value(true);
  if (!start.continues) model.started_from.reset();
  return model;
}

/// Whether w2v_path names another file than it did for the run that is continued.
bool names_another_model(const StartingPoint& start, const SourceOptions& options) {
  if (start.is_folder || !options.path || !fs::exists(*options.path)) return false;
  const Node* config = checkpoint::stored_config(start.content, start.file);
  const Node* model = config != nullptr ? config->find("model") : nullptr;
  const Node* path = model != nullptr ? model->find("w2v_path") : nullptr;
  return path == nullptr || path->get<std::string>() == nullptr ||
         *path->get<std::string>() != *options.path;
}

/// Throws if the architecture that `asked_by` wants differs from the source's in any of `keys`.
void require_same_shape(const Pretrained& source, const Architecture& wanted,
                        const std::vector<std::string>* keys, const std::string& asked_by,
                        std::string_view remedy) {
  const Value has = Architecture::read(source.architecture).to_config();
  const Value wants = wanted.to_config();
  std::vector<Problem> problems;
  Value either = wants;
  either.put_all("", has);
  for (const std::string& key : leaf_paths(either)) {
    if (keys != nullptr && std::ranges::find(*keys, key) == keys->end()) continue;
    const auto text_in = [&](const Value& shape) {
      return shape.find(key) != nullptr ? to_json(*shape.find(key)) : "unset";
    };
    if (text_in(has) == text_in(wants)) continue;
    problems.push_back({.what = fmt::format(
                            "the model's shape cannot change: {} is {} in the stored model, but {} "
                            "in {}",
                            key, text_in(has), text_in(wants), asked_by),
                        .where = source.source,
                        .fix = fmt::format("{}, or start a new run in another checkpoint.save_dir "
                                           "without that model",
                                           remedy)});
  }
  if (!problems.empty()) throw UserError::all(std::move(problems));
}

void require_same_rate(const Pretrained& source, const SourceOptions& options) {
  if (const auto rate = source.sample_rate; rate && *rate != options.sample_rate) {
    throw UserError({.what = fmt::format("task.sample_rate is {}, but the model was trained at {}",
                                         options.sample_rate, *rate),
                     .where = source.source,
                     .fix = fmt::format("set task.sample_rate={}; audio at any other rate is "
                                        "resampled as it is read",
                                        *rate)});
  }
}

bool choose_normalization(const SourceOptions& options, const std::optional<Pretrained>& source) {
  const bool asked = options.normalize.value_or(false);
  if (!source) return asked;
  if (!source->normalize) return options.normalize.value_or(source->normalizes());
  const bool trained = *source->normalize;
  if (trained == asked) return asked;
  if (options.normalize && !source->from_hugging_face) {
    throw UserError({.what = fmt::format("task.normalize is {}, but the model was trained with {}",
                                         asked, trained),
                     .where = source->source,
                     .fix = fmt::format("set task.normalize={}, or leave it unset", trained)});
  }
  log::notice("using task.normalize={}, the model's own normalisation{}", trained,
              options.normalize ? ", in place of the recipe's" : "");
  return trained;
}

EncoderShape choose_encoder(const SourceOptions& options, const std::optional<Pretrained>& source) {
  if (!source) {
    const Architecture& architecture = options.architecture;
    return {.variant = options.variant,
            .architecture = architecture,
            .projects_features =
                architecture.convolutions.channels() != architecture.transformer.width};
  }
  EncoderShape shape = shape_of(*source).encoder;
  if (shape.variant != options.variant) {
    log::notice("{} is a {} model, not a {} one; the two have the same encoder", source->source,
                variant_name(shape.variant), variant_name(options.variant));
    shape.variant = options.variant;
  }
  return shape;
}

}  // namespace

SourceOptions SourceOptions::declare(const config::Reader& reader, Variant variant,
                                     const std::string& shape_group) {
  config::Section model = reader.section("model");
  config::Section shape = reader.section(shape_group);
  config::Section task = reader.section("task");
  SourceOptions options{
      .variant = variant,
      .shape_group = shape_group,
      .path = model.paths().optional<std::string>(
          "w2v_path",
          "The model to start from: a fairseq or fairtrain checkpoint, or a Hugging Face folder. "
          "Without one the weights are random, in the shape that the config states."),
      .shape_only = model.option("no_pretrained_weights", false,
                                 "Take only the shape from w2v_path, and start at random."),
      .architecture = Architecture::declare(shape),
      .normalize = task.optional<bool>(
          "normalize",
          "Bring each waveform to zero mean and unit variance. By default as the model that the "
          "run starts from was trained, and otherwise false."),
      .sample_rate = task.option<int64_t>("sample_rate", 16000,
                                          "The model's rate. Audio at any other is resampled.",
                                          config::in_range(1000, 384000)),
  };
  if (options.path && options.path->empty()) options.path.reset();
  const Value keys = options.architecture.to_config();
  for (const auto& [key, value] : *keys.get<Value::Map>()) {
    if (shape.is_set(key)) options.stated_keys.push_back(key);
  }
  // At 0 it is not among `keys`, but still asks for a shape.
  if (shape.is_set(kLengthAdapterKey)) options.stated_keys.emplace_back(kLengthAdapterKey);
  return options;
}

std::optional<Pretrained> find_source(const SourceOptions& options, const StartingPoint* start) {
  std::optional<Pretrained> source;
  if (start != nullptr) {
    source = read_start(*start, options);
    if (names_another_model(*start, options)) {
      const Architecture named = Architecture::read(read_pretrained(*options.path).architecture);
      std::vector<std::string> kept = leaf_paths(named.to_config());
      std::erase_if(
          kept, [](const std::string& key) { return key == "encoder_layers" || key == "adp_dim"; });
      require_same_shape(*source, named, was_reshaped(start->content) ? &kept : nullptr,
                         "model.w2v_path", "make model.w2v_path agree with it");
    }
  } else if (options.path) {
    source = read_pretrained(*options.path);
    source->started_from.reset();
  } else {
    return source;
  }
  require_same_shape(*source, options.architecture, &options.stated_keys, options.shape_group,
                     "take that key out of the recipe and the command");
  require_same_rate(*source, options);
  return source;
}

ModelShape choose_shape(const SourceOptions& options, const std::optional<Pretrained>& source) {
  const Variant first = source ? source->started_from.value_or(source->variant) : options.variant;
  return {.encoder = choose_encoder(options, source),
          .sample_rate = options.sample_rate,
          .normalize = choose_normalization(options, source),
          .from_hugging_face = source && source->from_hugging_face,
          .started_from = first != options.variant ? std::optional(first) : std::nullopt};
}

void refuse_other_model(const Pretrained& stored) {
  const int64_t extra = stored.extra_layers();
  throw UserError({fmt::format("the model cannot change: the stored run trained {}{}",
                               fairseq_model_name(stored),
                               extra > 0 ? fmt::format(" with {} additional layers", extra) : ""),
                   stored.source,
                   "to start a new run from its weights, name it in model.w2v_path, with another "
                   "checkpoint.save_dir"});
}

void notice_random_encoder(const std::optional<Pretrained>& source, const ModelShape& shape) {
  const nn::SpeechTransformerShape& sizes = shape.encoder.architecture.transformer;
  log::notice(
      "the encoder has random weights, since {}: its {} layers of width {} train from scratch",
      source ? "model.no_pretrained_weights is on" : "model.w2v_path is not set", sizes.layers,
      sizes.width);
}

bool takes_weights(const std::optional<Pretrained>& source, const SourceOptions& options,
                   const StartingPoint* start) {
  if (start != nullptr) return true;
  if (!source || options.shape_only) return false;
  log::info("starting from the weights in {}", source->source);
  return true;
}

}  // namespace fairtrain::wav2vec2
