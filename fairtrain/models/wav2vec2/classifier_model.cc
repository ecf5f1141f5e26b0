#include "fairtrain/models/wav2vec2/classifier_model.h"

#include <algorithm>
#include <functional>
#include <span>

#include <ATen/ops/stack.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/core/stored_weights.h"
#include "fairtrain/models/wav2vec2/convert/fairseq_order.h"
#include "fairtrain/models/wav2vec2/convert/source.h"
#include "fairtrain/models/wav2vec2/convert/transfer.h"
#include "fairtrain/models/wav2vec2/ctc_model.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::wav2vec2 {
namespace {

/// The sizes of what follows the encoder.
struct HeadShape {
  int64_t projected_width;
  int64_t classes;
  bool mixes_layers;  ///< It reads a weighted sum of the first layer's input and all outputs.
  bool mixes_before_norm = false;  ///< As in PretrainedClassifier.

  static HeadShape of(const PretrainedClassifier& head) {
    return {head.weights.at("projector.bias").numel(), std::ssize(head.classes),
            head.mixes_layers(), head.mixes_before_norm};
  }
};

/// As transformers' ForSequenceClassification: a projection, the mean over time, an output layer.
class ClassifierModel : public Model, public AudioModel, public SentenceClassifier {
 public:
  ClassifierModel(Runtime runtime, const ModelShape& shape, const CtcOptions& options,
                  const HeadShape& head)
      : Model(runtime),
        shape_(shape),
        final_dropout_(options.final_dropout),
        encoder_(parameters().root().child(kEncoderName).frozen_until(options.frozen_updates),
                 shape.encoder, options.encoder),
        layer_weights_(head.mixes_layers
                           ? parameters().root().as_head().add(kLayerWeightsName, {mixed_layers()},
                                                               Init::constant(0))
                           : at::Tensor()),
        projector_(nn::Linear::plain(parameters().root().child("projector").as_head(),
                                     shape.encoder.architecture.transformer.width,
                                     head.projected_width)),
        output_(nn::Linear::plain(parameters().root().child("classifier").as_head(),
                                  head.projected_width, head.classes)),
        head_(head) {
    shape.encoder.architecture.refuse_length_adapter("a classifier");
    list_in_fairseq_order(parameters());
  }

  AudioInput audio_input() const override { return shape_.audio_input(); }
  int64_t classes() const override { return head_.classes; }
  bool is_regression() const override { return false; }

  /// The projection is linear, so it may come after the mean.
  at::Tensor classify(const Pass& pass) const override {
    const Packed frames = encode(pass);
    const at::Tensor dropped =
        nn::dropout(frames.values, final_dropout_,
                    nn::Layout(pass, frames).noise().child("projector"), pass.step);
    std::vector<at::Tensor> means = dropped.split_with_sizes(frames.lengths);
    for (at::Tensor& rows : means) rows = rows.mean(0);
    return output_(projector_(at::stack(means)));
  }

  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override {
    const auto& [lengths, longest] = batch.stream(kAudio);
    const ActivationBytes bytes = encoder_.activation_bytes(lengths, longest, kernels);
    if (!layer_weights_.defined()) return bytes;
    // Each layer's output is kept for the sum, and then replaced by its gradient.
    const Architecture& architecture = shape_.encoder.architecture;
    int64_t frames = 0;
    for (const int64_t samples : lengths) frames += architecture.output_frames(samples);
    return bytes +
           mixed_layers() * frames * architecture.transformer.width * layer_weights_.element_size();
  }
  bool couples_utterances() const override { return encoder_.couples_utterances(); }
  OpUses tuned_ops() const override { return encoder_.tuned_ops(); }
  void describe(config::Value& config) const override {
    shape_.describe(config, "model.w2v_args.model");
    if (head_.mixes_layers && head_.mixes_before_norm)
      config.set(kMixesBeforeNormKey, config::Value(true));
  }

  /// Allocates the weights: the encoder of `source`, and `head` unless that is null.
  void allocate(const Pretrained& source, const PretrainedClassifier* head, RandomKey key) {
    NamedTensors weights = encoder_weights(source, parameters(), kEncoderName);
    for (const Parameters::Entry& entry : parameters().entries()) {
      if (head == nullptr || entry.name.starts_with(kEncoderName)) continue;
      if (entry.name == kLayerWeightsName && !head->mixes_layers()) continue;
      weights[entry.name] =
          fairtrain::stored_weight(head->weights, entry.name, entry.shape, source.source);
    }
    parameters().allocate(weights, key);
  }

 private:
  int64_t mixed_layers() const { return shape_.encoder.architecture.transformer.layers + 1; }

  Packed encode(const Pass& pass) const {
    if (!layer_weights_.defined()) return encoder_(pass);
    std::vector<at::Tensor> inputs;
    nn::SpeechTransformer::Request request{.layer_inputs = &inputs};
    if (head_.mixes_before_norm) request.depth = mixed_layers() - 1;
    const Packed last = encoder_(pass, request);
    const std::vector<at::Tensor> shares = layer_weights_.softmax(0, at::kFloat).unbind();
    at::Tensor sum = last.values.mul(shares.back()).to(at::kFloat);
    for (size_t i = 0; i < inputs.size(); ++i) sum = sum.add(inputs[i].mul(shares[i]));
    return {sum.to(last.values.scalar_type()), last.lengths};
  }

  ModelShape shape_;
  double final_dropout_;
  Encoder encoder_;
  at::Tensor layer_weights_;  ///< Before their softmax. Undefined if only the last layer is read.
  nn::Linear projector_;
  nn::Linear output_;
  HeadShape head_;
};

/// The stored head with its rows in the order of `classes`; nothing unless it has all of them.
std::optional<PretrainedClassifier> head_for(const std::optional<PretrainedClassifier>& stored,
                                             std::span<const std::string> classes) {
  if (!stored) return std::nullopt;
  std::vector<int64_t> rows;
  for (const std::string& name : classes) {
    const auto found = std::ranges::find(stored->classes, name);
    if (found == stored->classes.end()) return std::nullopt;
    rows.push_back(found - stored->classes.begin());
  }
  PretrainedClassifier head{
      stored->weights, {classes.begin(), classes.end()}, stored->mixes_before_norm};
  for (const char* name : {"classifier.weight", "classifier.bias"})
    head.weights[name] = ops::take_rows(head.weights[name], rows);
  return head;
}

struct ClassifierOptions {
  CtcOptions training;
  int64_t projected_width;
  std::optional<int64_t> kept_layers;
  std::optional<bool> mixes_layers;
};

[[noreturn]] void refuse_change(const Pretrained& stored, const std::string& difference) {
  throw UserError({"the model's shape cannot change: " + difference, stored.source,
                   "leave the option out, or start a new run in another checkpoint.save_dir"});
}

/// Drops all but the lowest `kept` layers. `continues` says that `source` is this run's checkpoint.
void cut_layers(Pretrained& source, int64_t kept, bool continues) {
  const int64_t stored = Architecture::read(source.architecture).transformer.layers;
  if (kept >= stored) return;
  if (continues) {
    refuse_change(source, fmt::format("the stored run has {} layers, and model.keep_layers is {}",
                                      stored, kept));
  }
  source.architecture.set("encoder_layers", config::Value(kept));
  if (source.classifier && source.classifier->mixes_layers()) {
    at::Tensor& weights = source.classifier->weights.at(kLayerWeightsName);
    weights = weights.flatten().slice(0, 0, kept + 1);
  }
}

std::unique_ptr<Model> build_classifier(const SourceOptions& from, const ClassifierOptions& options,
                                        const ModelContext& context) {
  std::optional<Pretrained> source = find_source(from, context.start);
  const bool continues = context.start != nullptr && context.start->continues;
  if (source && options.kept_layers) cut_layers(*source, *options.kept_layers, continues);
  const auto classes =
      std::span(context.task.dictionary(kLabel).symbols()).subspan(text::Dictionary::kSpecials);
  const bool has_weights = takes_weights(source, from, context.start);
  const std::optional<PretrainedClassifier> head =
      source && has_weights ? head_for(source->classifier, classes) : std::nullopt;
  if (source && continues && !head) refuse_other_model(*source);
  HeadShape sizes =
      head ? HeadShape::of(*head)
           : HeadShape{options.projected_width, std::ssize(classes),
                       source && source->classifier && source->classifier->mixes_layers()};
  const bool mixes = options.mixes_layers.value_or(sizes.mixes_layers);
  if (source && continues && mixes != sizes.mixes_layers) {
    refuse_change(*source,
                  fmt::format("the stored run has model.use_weighted_layer_sum={}", !mixes));
  }
  sizes.mixes_layers = mixes;
  const ModelShape shape = choose_shape(from, source);
  auto model = std::make_unique<ClassifierModel>(context.runtime, shape, options.training, sizes);
  if (!source || !has_weights) {
    notice_random_encoder(source, shape);
    model->parameters().allocate({}, context.key);
    return model;
  }
  if (source->classifier && !head)
    log::notice("{} has other classes, so only its encoder is taken", source->source);
  model->allocate(*source, head ? &*head : nullptr, context.key);
  return model;
}

ModelBuilder declare_classifier(const config::Reader& reader) {
  auto from = SourceOptions::declare(reader, Variant::kWav2Vec2, "model.w2v_args.model");
  const auto training = CtcOptions::declare(reader);
  config::Section model = reader.section("model");
  const auto width =
      model.option<int64_t>("classifier_proj_size", 256, "The width of a new head's projection.",
                            config::in_range(1, 1U << 16U));
  const auto kept_layers = model.optional<int64_t>(
      "keep_layers", "Keep at most so many of the encoder's lowest layers.", config::at_least(1));
  const auto mixes_layers = model.optional<bool>("use_weighted_layer_sum",
                                                 "Classify a learned mix of all layers. By default "
                                                 "only if the starting model does.");
  if (kept_layers) {
    // A stated number of layers is the one before the cut, so a resumed run will not have it.
    std::erase(from.stated_keys, "encoder_layers");
    int64_t& layers = from.architecture.transformer.layers;
    layers = std::min(layers, *kept_layers);
  }
  return std::bind_front(build_classifier, from,
                         ClassifierOptions{training, width, kept_layers, mixes_layers});
}

}  // namespace

void register_classifier(Catalog& catalog) {
  catalog.models.add(
      {.name = kClassifierModelName,
       .help = "A speech encoder that gives a whole utterance a class.",
       .declare = declare_classifier,
       .companions = {{"task", "audio_classification"}, {"criterion", "sentence_prediction"}}});
}

LoadedModel load_classifier(const Pretrained& source, const PretrainedClassifier& head,
                            Runtime runtime) {
  auto model = std::make_unique<ClassifierModel>(runtime, shape_of(source), CtcOptions(),
                                                 HeadShape::of(head));
  model->allocate(source, &head, RandomKey(0));
  return {std::move(model), {{std::string(kLabel), text::Dictionary(head.classes)}}, "none"};
}

}  // namespace fairtrain::wav2vec2
