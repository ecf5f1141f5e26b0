#include "fairtrain/models/wav2vec2/convert/pretrained_shape.h"

#include <array>
#include <utility>

#include "fairtrain/base/error.h"
#include "fairtrain/models/wav2vec2/architecture.h"

namespace fairtrain::wav2vec2 {
namespace {

using config::Value;

constexpr auto kShapeKeys = std::to_array<std::string_view>(
    {"extractor_mode", "conv_feature_layers", "conv_bias", "encoder_layers", "encoder_embed_dim",
     "encoder_ffn_embed_dim", "encoder_attention_heads", "activation_fn", "layer_norm_first",
     "conv_pos", "conv_pos_groups"});

/// The keys of the variants, with their defaults, at which they are left out.
Value variant_defaults() {
  const config::Reader reader = config::Reader::describing();
  config::Section section = reader.section("model");
  Architecture::declare(section);
  Value defaults = *reader.effective().find("model");
  for (const std::string_view key : kShapeKeys) defaults.erase(key);
  return defaults;
}

/// An option that changes what the encoder computes, and its only value that we support.
struct Restriction {
  std::string_view key;
  Value::Data supported;
  std::string_view feature;
};

void check_restrictions(const Value& options, const std::string& source) {
  const auto restrictions = std::to_array<Restriction>({
      {"adp_act_fn", std::string("relu"), "adapters without ReLU"},
      {"adp_trf_idx", std::string("all"), "adapters in only some layers"},
      {"quantize_input", false, "a quantiser before its encoder"},
      {"crop_seq_to_multiple", int64_t{1}, "its frames cropped to a multiple"},
  });
  for (const auto& [key, supported, feature] : restrictions) {
    const Value* value = options.find(key);
    if (value != nullptr && !value->is_null() && value->data() != supported) {
      refuse_model(fmt::format("{} ({}={})", feature, key, config::to_json(*value)), source);
    }
  }
}

std::vector<int64_t> sizes_of(const WeightShapes& weights, const std::string& name,
                              size_t dimensions, const std::string& source) {
  const auto found = weights.find(name);
  if (found == weights.end() || found->second.size() != dimensions || found->second[1] == 0) {
    throw UserError({.what = fmt::format("the weight '{}' is missing or misshapen", name),
                     .where = source,
                     .fix = "give a checkpoint of a wav2vec 2.0 or HuBERT model"});
  }
  return found->second;
}

struct PublishedSize {
  std::string_view name;
  int64_t layers;
  int64_t width;
  int64_t heads;
  bool layer_norm;  ///< Every published model with these conv norms is pre-LN, and no other is.
};

constexpr auto kPublishedSizes = std::to_array<PublishedSize>({
    {"Base", 12, 768, 12, false},
    {"Large", 24, 1024, 16, false},
    {"Large", 24, 1024, 16, true},
    {"X-Large", 48, 1280, 16, true},
});

constexpr auto kPublishedConvLayers = std::to_array<ConvShape>(
    {{512, 10, 5}, {512, 3, 2}, {512, 3, 2}, {512, 3, 2}, {512, 3, 2}, {512, 2, 2}, {512, 2, 2}});

MeasuredShape shape_of(const PublishedSize& size, bool conv_bias) {
  MeasuredShape shape = {.conv_bias = conv_bias,
                         .conv_layer_norm = size.layer_norm,
                         .layers = size.layers,
                         .width = size.width,
                         .hidden_width = 4 * size.width,
                         .position_kernel = 128,
                         .position_groups = 16};
  for (const ConvShape& layer : kPublishedConvLayers) {
    shape.conv_channels.push_back(layer.channels);
    shape.conv_kernels.push_back(layer.kernel);
  }
  return shape;
}

}  // namespace

std::string conv_layers_text(const std::vector<ConvShape>& layers) {
  std::vector<std::pair<std::string, int>> runs;
  for (const auto& [channels, kernel, stride] : layers) {
    std::string layer = fmt::format("[({},{},{})]", channels, kernel, stride);
    if (runs.empty() || runs.back().first != layer) runs.emplace_back(std::move(layer), 0);
    ++runs.back().second;
  }
  std::string text;
  for (const auto& [layer, count] : runs) {
    text += (text.empty() ? "" : " + ") + layer;
    if (count > 1) text += fmt::format(" * {}", count);
  }
  return text;
}

void refuse_model(std::string_view feature, const std::string& source) {
  throw UserError(
      {.what = fmt::format("this model has {}, which fairtrain does not support", feature),
       .where = source,
       .fix = "use one of the models that docs/models.md lists"});
}

Value architecture_from_options(const Value& options, const std::string& source) {
  check_restrictions(options, source);
  Value architecture(Value::Map(), source);
  for (const std::string_view key : kShapeKeys) {
    const Value* value = options.find(key);
    if (value != nullptr && !value->is_null()) architecture.set(key, Value(value->data(), source));
  }
  const Value defaults = variant_defaults();
  for (const auto& [key, fallback] : *defaults.get<Value::Map>()) {
    const Value* value = options.find(key);
    if (value != nullptr && !value->is_null() && *value != fallback)
      architecture.set(key, Value(value->data(), source));
  }
  return architecture;
}

MeasuredShape MeasuredShape::of(const WeightShapes& weights, const std::string& source) {
  const auto conv = [](size_t layer, std::string_view part) {
    return fmt::format("feature_extractor.conv_layers.{}.{}", layer, part);
  };
  MeasuredShape shape = {.conv_bias = weights.contains(conv(0, "0.bias")),
                         .conv_layer_norm = weights.contains(conv(0, "2.1.weight"))};
  for (size_t layer = 0; layer == 0 || weights.contains(conv(layer, "0.weight")); ++layer) {
    const std::vector<int64_t> sizes = sizes_of(weights, conv(layer, "0.weight"), 3, source);
    shape.conv_channels.push_back(sizes[0]);
    shape.conv_kernels.push_back(sizes[2]);
  }
  while (weights.contains(fmt::format("encoder.layers.{}.fc1.weight", shape.layers)))
    ++shape.layers;
  shape.hidden_width = sizes_of(weights, "encoder.layers.0.fc1.weight", 2, source)[0];
  const std::vector<int64_t> position = sizes_of(weights, "encoder.pos_conv.0.weight_v", 3, source);
  shape.width = position[0];
  shape.position_groups = position[0] / position[1];
  shape.position_kernel = position[2];
  return shape;
}

std::optional<PublishedModel> published_model(const MeasuredShape& shape,
                                              const std::string& source) {
  for (const PublishedSize& size : kPublishedSizes) {
    // Among the large models, wav2vec 2.0's convolutions have a bias and HuBERT's do not.
    if (shape != shape_of(size, size.layer_norm && shape.conv_bias)) continue;
    Value architecture(Value::Map(), source);
    const auto set = [&](std::string_view key, Value::Data value) {
      architecture.set(key, Value(std::move(value), source));
    };
    set("extractor_mode", std::string(size.layer_norm ? "layer_norm" : "default"));
    set("conv_feature_layers",
        conv_layers_text({kPublishedConvLayers.begin(), kPublishedConvLayers.end()}));
    set("conv_bias", shape.conv_bias);
    set("encoder_layers", shape.layers);
    set("encoder_embed_dim", shape.width);
    set("encoder_ffn_embed_dim", shape.hidden_width);
    set("encoder_attention_heads", size.heads);
    set("activation_fn", std::string("gelu"));
    set("layer_norm_first", size.layer_norm);
    set("conv_pos", shape.position_kernel);
    set("conv_pos_groups", shape.position_groups);
    return PublishedModel{size.name, std::move(architecture)};
  }
  return std::nullopt;
}

}  // namespace fairtrain::wav2vec2
