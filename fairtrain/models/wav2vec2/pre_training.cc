#include "fairtrain/models/wav2vec2/pre_training.h"

#include <algorithm>

#include <ATen/ops/glu.h>
#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/models/wav2vec2/contrastive_model.h"
#include "fairtrain/models/wav2vec2/convert/fairseq_order.h"
#include "fairtrain/models/wav2vec2/convert/transfer.h"
#include "fairtrain/models/wav2vec2/unit_model.h"

namespace fairtrain::wav2vec2 {
namespace {

/// Pre-training needs one frame to leave unmasked, one to predict, and one as a negative.
constexpr int64_t kFewestFrames = 3;

template <class Options, class Make>
Component<ModelBuilder> component(std::string name, std::string help, Variant variant, Make make) {
  const auto declare = [=](const config::Reader& reader) -> ModelBuilder {
    return [from = SourceOptions::declare(reader, variant, "model"),
            options = Options::declare(reader), make](const ModelContext& context) {
      const std::optional<Pretrained> source = find_source(from, context.start);
      ModelShape shape = choose_shape(from, source);
      shape.encoder.architecture.refuse_length_adapter("pre-training");
      shape.encoder.label_embeddings.clear();
      // No recipe comes with a Hugging Face model, so its own sizes win.
      const bool has_weights = context.start != nullptr || !from.shape_only;
      const Pretrained* sizes_from = shape.from_hugging_face && has_weights ? &*source : nullptr;
      std::unique_ptr<PreTrainingModel> model = make(context, shape, options, sizes_from);
      model->start(source, from, context);
      return model;
    };
  };
  return {std::move(name), std::move(help), declare};
}

}  // namespace

PreTrainingOptions PreTrainingOptions::declare(const config::Reader& reader) {
  config::Section model = reader.section("model");
  PreTrainingOptions options{
      .encoder = EncoderOptions::declare(reader, EncoderOptions::Stage::kPreTraining),
      .final_width = model.option<int64_t>(
          "final_dim", 0, "The width of predictions and targets; 0 for the transformer's.",
          config::at_least(0)),
      .logit_temperature =
          model.option("logit_temp", 0.1, "Divides the similarities.", config::at_least(1e-6)),
      .gated_targets = model.option("target_glu", false, "Pass the targets through a gated layer."),
  };
  model.require(options.encoder.masks.time.probability > 0, "mask_prob",
                "model.mask_prob is 0, which leaves pre-training nothing to predict",
                "set it to 0.65, for example");
  return options;
}

PreTrainingModel::PreTrainingModel(Runtime runtime, const ModelShape& shape,
                                   const PreTrainingOptions& options)
    : Model(runtime),
      shape_(shape),
      options_(options),
      final_width_(options.final_width > 0 ? options.final_width
                                           : shape.encoder.architecture.transformer.width),
      encoder_(parameters().root(), shape.encoder, options.encoder) {
  for (const auto& entry : parameters().entries()) encoder_names_.push_back(entry.name);
}

void PreTrainingModel::add_projection(int64_t sets) {
  const Scope root = parameters().root().as_head();
  if (options_.gated_targets) {
    gate_ = nn::Linear::plain(root.child("target_glu.0"), final_width_, 2 * final_width_);
  }
  projection_ = nn::Linear::plain(
      root.child("final_proj"), shape_.encoder.architecture.transformer.width, sets * final_width_);
  list_in_fairseq_order(parameters());
}

std::vector<PreTrainingModel::Encoded> PreTrainingModel::encode(
    const Pass& pass, const std::vector<std::vector<int64_t>>& frames,
    const std::vector<nn::Masks>& masks) const {
  std::vector<Encoded> encoded;
  std::vector<Packed> all_features;
  for (size_t i = 0; i < pass.parts.size(); ++i) {
    const auto [features, penalty] =
        encoder_.penalized_features(pass.parts[i].batch.stream(kAudio), frames[i], pass.step);
    encoded.push_back({.features = features, .feature_penalty = penalty});
    all_features.push_back(features);
  }
  const std::vector<Packed> outputs =
      pass.split(encoder_.contextualize(concatenate(all_features), masks, pass));
  for (size_t i = 0; i < outputs.size(); ++i) encoded[i].outputs = outputs[i];
  return encoded;
}

at::Tensor PreTrainingModel::gate(const at::Tensor& targets) const {
  return gate_ ? at::glu((*gate_)(targets)) : targets;
}

at::Tensor PreTrainingModel::to_logits(const at::Tensor& similarities) const {
  return similarities.div(options_.logit_temperature);
}

int64_t PreTrainingModel::frames_in(const std::vector<int64_t>& lengths) const {
  int64_t frames = 0;
  for (const int64_t length : lengths) {
    frames += shape_.encoder.architecture.convolutions.frames(length);
  }
  return frames;
}

AudioInput PreTrainingModel::audio_input() const {
  AudioInput input = shape_.audio_input();
  input.fewest_frames = kFewestFrames;
  return input;
}

void PreTrainingModel::describe(config::Value& config) const { shape_.describe(config, "model"); }

void PreTrainingModel::start(const std::optional<Pretrained>& source, const SourceOptions& options,
                             const ModelContext& context) {
  if (!source || !takes_weights(source, options, context.start)) {
    log::info("the model starts from random weights");
    return parameters().allocate({}, context.key);
  }
  const bool continues = context.start != nullptr && context.start->continues;
  if (continues && source->is_fine_tuned()) {
    throw UserError(
        {.what = "the model cannot change: the stored run was fine-tuning, not pre-training",
         .where = source->source,
         .fix = "to start a new run from its weights, name it in model.w2v_path, with "
                "another checkpoint.save_dir"});
  }
  NamedTensors weights;
  std::vector<std::string> fresh;
  for (const Parameters::Entry& entry : parameters().entries()) {
    const auto found = source->weights.find(entry.name);
    const bool absent = found == source->weights.end();
    const bool unusable = absent || (replaceable(entry.name) &&
                                     found->second.sizes() != at::IntArrayRef(entry.shape));
    const bool optional =
        entry.name == "mask_emb" || std::ranges::count(encoder_names_, entry.name) == 0;
    if (unusable && optional && !continues) {
      fresh.push_back(entry.name);
    } else {
      weights[entry.name] = stored_weight(*source, entry.name, entry.shape);
    }
  }
  if (!fresh.empty()) {
    log::notice("{} has nothing of the right shape for these, so they start at random: {}",
                source->source, fmt::join(fresh, ", "));
  }
  parameters().allocate(weights, context.key);
}

void register_pre_training(Catalog& catalog) {
  catalog.models.add(component<ContrastiveOptions>(
      "wav2vec2", "wav2vec 2.0, for pre-training.", Variant::kWav2Vec2,
      [](const ModelContext& context, const ModelShape& shape, ContrastiveOptions options,
         const Pretrained* sizes_from) {
        if (sizes_from != nullptr) options.take_sizes_of(*sizes_from);
        return std::make_unique<ContrastiveModel>(context.runtime, shape, options);
      }));
  catalog.models.add(component<UnitOptions>(
      "hubert", "HuBERT, for pre-training.", Variant::kHubert,
      [](const ModelContext& context, const ModelShape& shape, const UnitOptions& options,
         const Pretrained* /*sizes_from*/) {
        return std::make_unique<UnitModel>(
            context.runtime, shape, options,
            nn::unit_counts(context.task.dictionaries(), "hubert_pretraining"));
      }));
}

}  // namespace fairtrain::wav2vec2
