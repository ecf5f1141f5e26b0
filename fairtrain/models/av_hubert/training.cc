#include "fairtrain/models/av_hubert/training.h"

#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/core/stored_weights.h"
#include "fairtrain/models/av_hubert/stored_model.h"
#include "fairtrain/nn/unit_scores.h"
#include "fairtrain/tasks/clips/clip_task.h"

namespace fairtrain::av_hubert {

namespace {

using config::Value;

/// What a run's config says of its model.
struct AskedModel {
  ModelOptions options;
  std::optional<std::string> path;
  bool shape_only = false;
  bool replaces_unstored = false;
  Architecture architecture;
  data::ClipFormat format;
  std::optional<std::string> piece_model;
  std::set<std::string>
      stated;  ///< The keys of the architecture and of the format that the user set.
};

void require_stated_shape(const AskedModel& asked, const StoredModel& source) {
  const Value has = source.blueprint.architecture.to_config(),
              wants = asked.architecture.to_config();
  std::vector<Problem> problems;
  for (const auto& [key, value] : *wants.get<Value::Map>()) {
    if (!asked.stated.contains(key) || *has.find(key) == value || value == Value(int64_t{-1}))
      continue;
    problems.push_back(
        {fmt::format(
             "the model's shape cannot change: {} is {} in the stored model, but {} in the config",
             key, to_json(*has.find(key)), to_json(value)),
         source.source,
         "make the config agree with it, or start a new run in another checkpoint.save_dir without "
         "that model"});
  }
  if (!problems.empty()) throw UserError::all(std::move(problems));
}

/// Takes the frame rate, the stacking and the normalisation from the source, unless the config
/// states them.
data::ClipFormat choose_format(const AskedModel& asked, const StoredModel& source) {
  data::ClipFormat format = asked.format;
  const data::ClipFormat& then = source.blueprint.format;
  if (!asked.stated.contains("sample_rate")) format.frame_rate = then.frame_rate;
  if (!asked.stated.contains("stack_order_audio")) format.stacked_frames = then.stacked_frames;
  if (!asked.stated.contains("normalize")) format.normalize = then.normalize;
  if (format.normalize == then.normalize) return format;
  throw UserError({fmt::format("task.normalize is {}, but the model was trained with {}",
                               format.normalize, then.normalize),
                   source.source,
                   fmt::format("set task.normalize={}, or leave it unset", then.normalize)});
}

void require_usable_streams(const Blueprint& blueprint) {
  const data::ClipFormat& format = blueprint.format;
  if (format.modalities.audio && format.audio_width() != blueprint.architecture.audio_width) {
    throw UserError(
        {.what = fmt::format("task.stack_order_audio={} gives rows of {} numbers, but the model's "
                             "audio_feat_dim is {}",
                             format.stacked_frames, format.audio_width(),
                             blueprint.architecture.audio_width),
         .fix = "a row has 26 numbers for each stacked frame; the usual values are 4 and 104"});
  }
  const bool pre_trains = blueprint.options.kind == Kind::kPreTraining,
             both = format.modalities.audio && format.modalities.video;
  if (!both && (pre_trains || blueprint.options.apply_mask)) {
    throw UserError({.what = fmt::format("{} needs both video and audio",
                                         pre_trains ? "pre-training" : "model.apply_mask"),
                     .fix = "set 'task.modalities=[audio,video]'"});
  }
  const double row_rate = 1.0 * audio::LogFilterBank::kSampleRate /
                          (audio::LogFilterBank::kHop * format.stacked_frames);
  if (both && std::abs(row_rate - format.frame_rate) > 0.02 * format.frame_rate) {
    log::notice(
        "task.stack_order_audio={} gives {:.4g} rows of audio a second and the video has {} "
        "frames, so the two are not in step",
        format.stacked_frames, row_rate, format.frame_rate);
  }
}

/// The original lets fine-tuning replace only those of these options that pre-training has stored.
/// Each of the others keeps its default of pre-training.
void keep_unstored_defaults(bool replaces_all, Blueprint& blueprint) {
  nn::EncoderTraining& training = blueprint.options.training;
  const auto keep = [&](const char* key, double& value, double fallback) {
    if (replaces_all) blueprint.pre_training_group.put(key, Value(value));
    if (blueprint.pre_training_group.child(key) != nullptr || value == fallback) return;
    log::notice(
        "the pre-trained model stores no {}, so as in the original it is {} and not {}; "
        "model.replace_unstored_options=true changes that",
        key, fallback, value);
    value = fallback;
  };
  keep("dropout", training.dropouts.residual, 0.1);
  keep("attention_dropout", training.dropouts.attention, 0.1);
  keep("activation_dropout", training.dropouts.activation, 0);
  keep("encoder_layerdrop", training.dropouts.layer, 0);
  keep("dropout_input", training.input_dropout, 0);
  keep("feature_grad_mult", training.front_end_gradient_scale, 1);
}

Blueprint choose_blueprint(const AskedModel& asked, const std::optional<StoredModel>& source,
                           const Task& task) {
  Blueprint blueprint{asked.options, asked.architecture, asked.format, Value(Value::Map())};
  if (source) {
    require_stated_shape(asked, *source);
    blueprint.architecture = source->blueprint.architecture;
    blueprint.format = choose_format(asked, *source);
    blueprint.pre_training_group = source->blueprint.pre_training_group;
  } else if (blueprint.architecture.audio_width <= 0) {
    blueprint.architecture.audio_width = blueprint.format.audio_width();
  }
  require_usable_streams(blueprint);
  if (asked.options.kind == Kind::kPreTraining) {
    blueprint.symbols = nn::unit_counts(task.dictionaries(), tasks::kClipTaskName);
    return blueprint;
  }
  blueprint.symbols = {task.dictionary(kTarget).size()};
  if (asked.piece_model) blueprint.piece_model = read_file(*asked.piece_model);
  keep_unstored_defaults(asked.replaces_unstored || !source, blueprint);
  if (!source) return blueprint;
  const auto embeddings =
      source->weights.find(encoder_prefix(source->blueprint.options.kind) + "label_embs_concat");
  if (embeddings != source->weights.end())
    blueprint.carried_embeddings = embeddings->second.sizes().vec();
  return blueprint;
}

/// The source's tensors under this model's names. A new run needs only the encoder's, and takes a
/// head only if that was made for the same symbols.
NamedTensors transfer(const StoredModel& source, Kind kind, const Parameters& parameters,
                      const Dictionaries& dictionaries) {
  const Kind then = source.blueprint.options.kind;
  const std::string prefix = encoder_prefix(kind);
  const bool same_head = then == kind && source.dictionaries == dictionaries;
  NamedTensors weights;
  std::vector<std::string> fresh;
  for (const Parameters::Entry& entry : parameters.entries()) {
    const bool of_encoder = entry.name.starts_with(prefix);
    const std::string own = entry.name.substr(of_encoder ? prefix.size() : 0),
                      name = of_encoder ? encoder_prefix(then) + own : own;
    if (!of_encoder && !same_head) continue;
    // The original draws this unused weight afresh.
    if (own == "mask_emb" && kind == Kind::kSeq2Seq && then != kind) continue;
    // Each round of pre-training may have other units and another kind of masking.
    const bool replaceable =
        kind == Kind::kPreTraining &&
        (own == "mask_emb" || own == "label_embs_concat" || own.starts_with("final_proj."));
    const auto found = source.weights.find(name);
    if (replaceable &&
        (found == source.weights.end() || found->second.sizes() != at::IntArrayRef(entry.shape))) {
      fresh.push_back(own);
    } else {
      weights[entry.name] = stored_weight(source.weights, name, entry.shape, source.source);
    }
  }
  if (!fresh.empty())
    log::notice("{} has nothing of the right shape for these, so they start at random: {}",
                source.source, fmt::join(fresh, ", "));
  if (then != Kind::kPreTraining && !same_head)
    log::notice("{} has another kind of head or another dictionary, so only its encoder is taken",
                source.source);
  return weights;
}

std::optional<StoredModel> find_source(const AskedModel& asked, const StartingPoint* start) {
  if (start != nullptr)
    return StoredModel::read(ModelFiles::of_checkpoint(start->content, start->file), asked.path);
  if (!asked.path) return std::nullopt;
  return StoredModel::read(ModelFiles::open(
      *asked.path,
      [](const ModelFiles& files) -> std::vector<std::string> { files.refuse_type("AV-HuBERT"); }));
}

std::unique_ptr<Model> build_model(const AskedModel& asked, const ModelContext& context) {
  const Kind kind = asked.options.kind;
  const std::optional<StoredModel> source = find_source(asked, context.start);
  const bool continues = context.start != nullptr && context.start->continues;
  if (source && continues && source->blueprint.options.kind != kind) {
    throw UserError({fmt::format("the model cannot change: the stored run trained {}",
                                 name_of(source->blueprint.options.kind)),
                     source->source,
                     "to start a new run from its weights, name it in model.w2v_path, with another "
                     "checkpoint.save_dir"});
  }
  std::unique_ptr<Model> model =
      AvModel::make(choose_blueprint(asked, source, context.task), context.runtime);
  Parameters& parameters = model->parameters();
  if (source && continues) {
    allocate_stored(parameters, source->weights, source->source);
  } else if (source && (context.start != nullptr || !asked.shape_only)) {
    log::info("starting from the weights in {}", source->source);
    parameters.allocate(transfer(*source, kind, parameters, context.task.dictionaries()),
                        context.key);
  } else {
    log::write(
        kind == Kind::kPreTraining ? log::Level::kInfo : log::Level::kWarning, "fairtrain",
        fmt::format("the model starts from random weights, since {}",
                    source ? "model.no_pretrained_weights is on" : "model.w2v_path is not set"));
    parameters.allocate({}, context.key);
  }
  return model;
}

}  // namespace

ModelBuilder declare_model(Kind kind, const config::Reader& reader) {
  config::Section model = reader.section("model"), shape = reader.section(shape_group(kind)),
                  task = reader.section("task");
  AskedModel asked{
      .options = ModelOptions::declare(reader, kind),
      .path = model.paths().optional<std::string>(
          "w2v_path",
          "The AV-HuBERT checkpoint to start from. Without one the weights are random, in the "
          "shape that the config states."),
      .shape_only = model.option("no_pretrained_weights", false,
                                 "Take only the shape from w2v_path, and start at random."),
      .architecture = Architecture::declare(shape),
      .format = data::ClipFormat::declare(task),
  };
  if (asked.path && asked.path->empty()) asked.path.reset();
  if (kind != Kind::kPreTraining) {
    asked.replaces_unstored = model.option("replace_unstored_options", false,
                                           "Apply the encoder's dropouts and feature_grad_mult "
                                           "even if the pre-trained model did not store them.");
  }
  if (kind == Kind::kSeq2Seq)
    asked.piece_model = task.paths().optional<std::string>("tokenizer_bpe_model",
                                                           "With is_s2s, the SentencePiece model.");
  for (const std::string& key : leaf_paths(asked.architecture.to_config())) {
    if (shape.is_set(key)) asked.stated.insert(key);
  }
  for (const char* key : {"sample_rate", "stack_order_audio", "normalize"}) {
    if (task.is_set(key)) asked.stated.insert(key);
  }
  return std::bind_front(build_model, std::move(asked));
}

}  // namespace fairtrain::av_hubert
