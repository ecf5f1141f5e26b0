#include "fairtrain/models/wav2vec2/convert/pretrained_weights.h"

#include <array>
#include <string_view>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/models/wav2vec2/convert/adapters.h"
#include "fairtrain/models/wav2vec2/convert/pretrained_shape.h"
#include "fairtrain/models/wav2vec2/nn/length_adapter.h"

namespace fairtrain::wav2vec2 {
namespace {

/// A part of a weight's name, and the option and value of the architectures that have it.
struct OptionalPart {
  std::string_view part;
  std::string_view feature;
  std::string_view key;
  std::string_view value;
};

constexpr auto kOptionalParts = std::to_array<OptionalPart>({
    {"adapter", "adapters that its options do not describe", "layer_type", "trf_adp"},
    {"relative_attention_bias", "WavLM's relative position bias, in a file that is not WavLM's",
     "pos_enc_type", "gated_buckets"},
});

/// Throws UserError if the weight `name` belongs to a part that the architecture lacks.
void require_described(const Pretrained& model, const std::string& name) {
  for (const auto& [part, feature, key, needed] : kOptionalParts) {
    const config::Value* given = model.architecture.find(key);
    if (name.find(part) != std::string::npos && (given == nullptr || to_text(*given) != needed))
      refuse_model(fmt::format("{} ({})", feature, name), model.source);
  }
}

}  // namespace

void add_weights(Pretrained& model, const checkpoint::Node& state_dict,
                 const std::function<std::string(const std::string&)>& rename) {
  const bool has_length_adapter = model.architecture.find(kLengthAdapterKey) != nullptr;
  for (const auto& [name, value] : state_dict.as<checkpoint::Node::Dict>()) {
    if (!has_length_adapter || !rename(name).starts_with("adapter.layers."))
      require_described(model, name);
    const auto* tensor = value.get<at::Tensor>();
    if (tensor == nullptr) continue;
    const auto [ours, values] = from_fairseq_adapter(rename(name), *tensor, model.source);
    model.weights[ours] =
        (ours.ends_with("num_batches_tracked") ? values : values.to(at::kFloat)).contiguous();
  }
}

PretrainedClassifier take_classifier(Pretrained& model, std::vector<std::string> classes) {
  PretrainedClassifier classifier{.classes = std::move(classes)};
  for (const std::string name : {"projector", "classifier"}) {
    const std::optional<PretrainedHead> layer = take_head(model, name);
    if (!layer ||
        (name == "classifier" && layer->weight.size(0) != std::ssize(classifier.classes))) {
      throw UserError({fmt::format("the layer '{}' is missing, or does not suit the {} classes",
                                   name, classifier.classes.size()),
                       model.source, "use the model as training wrote it"});
    }
    classifier.weights[name + ".weight"] = layer->weight;
    classifier.weights[name + ".bias"] = layer->bias;
  }
  classifier.weights.insert(model.weights.extract(kLayerWeightsName));
  return classifier;
}

std::optional<PretrainedHead> take_head(Pretrained& model, const std::string& name) {
  const auto weight = model.weights.extract(name + ".weight");
  const auto bias = model.weights.extract(name + ".bias");
  if (weight.empty() && bias.empty()) return std::nullopt;
  if (weight.empty() || bias.empty() || weight.mapped().dim() != 2 || bias.mapped().dim() != 1 ||
      weight.mapped().size(0) != bias.mapped().size(0)) {
    throw UserError(
        {.what = fmt::format("the output layer '{}' is not a weight matrix with its bias", name),
         .where = model.source,
         .fix = "use the model as training wrote it"});
  }
  return PretrainedHead{.weight = weight.mapped(), .bias = bias.mapped()};
}

}  // namespace fairtrain::wav2vec2
