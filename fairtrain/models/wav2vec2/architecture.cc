#include "fairtrain/models/wav2vec2/architecture.h"

#include <algorithm>

#include <fmt/ranges.h>

namespace fairtrain::wav2vec2 {
namespace {

using config::at_least;
using config::Value;
using nn::Activation;
using Norm = FrontEnd::Norm;

constexpr const char* kStandardStack = "[(512,10,5)] + [(512,3,2)] * 4 + [(512,2,2)] * 2";

template <class Enum>
using Names = std::vector<std::pair<std::string, Enum>>;

Names<Norm> norm_names() {
  return {{"default", Norm::kFirstOverTime}, {"layer_norm", Norm::kEveryLayer}};
}

Names<Activation> activation_names() {
  return {{"gelu", Activation::kGelu},          {"gelu_accurate", Activation::kGeluTanh},
          {"gelu_fast", Activation::kGeluTanh}, {"relu", Activation::kRelu},
          {"tanh", Activation::kTanh},          {"linear", Activation::kLinear}};
}

template <class Enum>
Value name_of(Enum value, const Names<Enum>& names) {
  return Value(std::ranges::find(names, value, &std::pair<std::string, Enum>::second)->first);
}

ConvStack declare_stack(config::Section& section) {
  const auto text = section.option<std::string>("conv_feature_layers", kStandardStack,
                                                "Each convolution's channels, kernel and stride.");
  const std::optional<ConvStack> stack = ConvStack::parse(text);
  section.require(stack.has_value(), "conv_feature_layers",
                  fmt::format("'{}' is not a list of (channels, kernel, stride)", text),
                  fmt::format("write it like \"{}\"", kStandardStack));
  return stack.value_or(*ConvStack::parse(kStandardStack));
}

}  // namespace

Architecture Architecture::declare(config::Section& section) {
  const auto size = [&](std::string_view key, int64_t fallback, std::string_view help) {
    return section.option<int64_t>(key, fallback, help, at_least(1));
  };
  Architecture result{
      .convolutions = declare_stack(section),
      .convolution_norm = section.choice(
          "extractor_mode", norm_names(),
          "A group norm after the first convolution (default), or a layer norm after each."),
      .convolution_bias = section.option("conv_bias", false, "Give the convolutions a bias."),
      .transformer = {
          .layers = size("encoder_layers", 12, "Transformer layers."),
          .width = size("encoder_embed_dim", 768, "The transformer's width."),
          .hidden_width = size("encoder_ffn_embed_dim", 3072, "The feed-forward blocks' width."),
          .heads = size("encoder_attention_heads", 12, "Attention heads."),
          .activation = section.choice("activation_fn", activation_names(),
                                       "The feed-forward blocks' activation."),
          .norm_first = section.option("layer_norm_first", false,
                                       "Normalise before each block, as Large does, not after."),
          .position_kernel = size("conv_pos", 128, "The positional convolution's kernel."),
          .position_groups = size("conv_pos_groups", 16, "The positional convolution's groups."),
      }};
  const nn::SpeechTransformerShape& shape = result.transformer;
  for (const auto& [key, parts] : {std::pair{"encoder_attention_heads", shape.heads},
                                   std::pair{"conv_pos_groups", shape.position_groups}}) {
    section.require(shape.width % parts == 0, key,
                    fmt::format("{} is {}, which does not divide encoder_embed_dim, {}",
                                section.path(key), parts, shape.width),
                    "change one of them");
  }
  return result;
}

Architecture Architecture::read(const Value& group) {
  Value root;
  root.set("model", group);
  const config::Reader reader(std::move(root), config::Reader::Unknown::kIgnore);
  config::Section section = reader.section("model");
  Architecture result = declare(section);
  reader.finish();
  return result;
}

Value Architecture::to_config() const {
  std::vector<std::string> layers;
  for (const ConvShape& layer : convolutions.layers) {
    layers.push_back(fmt::format("({},{},{})", layer.channels, layer.kernel, layer.stride));
  }
  return Value(Value::Map{
      {"conv_feature_layers", Value(fmt::format("[{}]", fmt::join(layers, ",")))},
      {"extractor_mode", name_of(convolution_norm, norm_names())},
      {"conv_bias", Value(convolution_bias)},
      {"encoder_layers", Value(transformer.layers)},
      {"encoder_embed_dim", Value(transformer.width)},
      {"encoder_ffn_embed_dim", Value(transformer.hidden_width)},
      {"encoder_attention_heads", Value(transformer.heads)},
      {"activation_fn", name_of(transformer.activation, activation_names())},
      {"layer_norm_first", Value(transformer.norm_first)},
      {"conv_pos", Value(transformer.position_kernel)},
      {"conv_pos_groups", Value(transformer.position_groups)},
  });
}

}  // namespace fairtrain::wav2vec2
