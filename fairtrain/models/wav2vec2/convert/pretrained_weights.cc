#include "fairtrain/models/wav2vec2/convert/pretrained_weights.h"

#include <array>
#include <string_view>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/models/wav2vec2/convert/pretrained_shape.h"

namespace fairtrain::wav2vec2 {
namespace {

/// A part of a weight's name, and the unsupported feature that it indicates.
constexpr auto kForeignParts = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"adapter", "adapters"},
    {"relative_attention_bias", "WavLM's relative position bias"},
});

}  // namespace

void add_weights(Pretrained& model, const checkpoint::Node& state_dict,
                 const std::function<std::string(const std::string&)>& rename) {
  for (const auto& [name, value] : state_dict.as<checkpoint::Node::Dict>()) {
    for (const auto& [part, feature] : kForeignParts) {
      if (name.find(part) != std::string::npos) {
        refuse_model(fmt::format("{} ({})", feature, name), model.source);
      }
    }
    const auto* tensor = value.get<at::Tensor>();
    if (tensor != nullptr) model.weights[rename(name)] = tensor->to(at::kFloat).contiguous();
  }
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
