#include "fairtrain/models/zipformer/measured_shape.h"

#include "fairtrain/base/error.h"
#include "fairtrain/config/convert.h"

namespace fairtrain::zipformer {
namespace {

using config::Value;

int64_t measured(const NamedTensors& weights, const std::string& name, int64_t axis) {
  const auto found = weights.find(name);
  if (found != weights.end() && found->second.dim() > axis) return found->second.size(axis);
  throw UserError({.what = fmt::format("the model has no tensor '{}'", name),
                   .fix = "use a whole model of icefall's zipformer recipe"});
}

/// A stack's value of an option in `known`; 0 if it has none.
int64_t known_size(const Value& known, const char* key, size_t stack) {
  const Value* given = known.child(key);
  const std::optional<Value> list =
      given != nullptr ? convert(*given, {config::Scalar::kInteger, /*list=*/true}) : std::nullopt;
  if (!list) return 0;
  const Value::List& values = *list->get<Value::List>();
  return values.size() == 1 || stack < values.size()
             ? *values[values.size() == 1 ? 0 : stack].get<int64_t>()
             : 0;
}

int64_t count_heads(const Value& known, size_t stack, int64_t position_queries, int64_t queries) {
  constexpr int64_t kUsualPositionWidth = 4, kUsualQueryWidth = 32;
  int64_t heads = known_size(known, "num_heads", stack);
  if (heads == 0 && position_queries * kUsualQueryWidth == queries * kUsualPositionWidth)
    heads = queries / kUsualQueryWidth;
  if (heads > 0 && queries % heads == 0 && position_queries % heads == 0) return heads;
  throw UserError({.what = heads == 0
                               ? fmt::format("this file does not record its flags, and its weights "
                                             "do not show the heads of stack {}",
                                             stack)
                               : fmt::format("the weights of stack {} do not divide into {} heads",
                                             stack, heads),
                   .fix = "add the --num-heads that it was trained with"});
}

}  // namespace

Value measure_shape(const NamedTensors& weights, const Value& known) {
  Value group(Value::Map{});
  const auto append = [&](const char* key, int64_t value) {
    if (group.child(key) == nullptr) group.put(key, Value(Value::List()));
    group.child(key)->get<Value::List>()->emplace_back(value);
  };
  for (const int index : {0, 4, 7})
    append("front_end_channels",
           measured(weights, fmt::format("encoder_embed.conv.{}.weight", index), 0));

  for (size_t stack = 0;; ++stack) {
    const std::string outer = fmt::format("encoder.encoders.{}.", stack);
    const bool downsamples = weights.contains(outer + "downsample.bias");
    const std::string layers = outer + (downsamples ? "encoder.layers." : "layers.");
    int64_t count = 0;
    while (weights.contains(fmt::format("{}{}.norm.bias", layers, count))) ++count;
    if (count == 0 && stack > 0) break;

    const auto size = [&](const char* name, int64_t axis) {
      return measured(weights, fmt::format("{}0.{}", layers, name), axis);
    };
    const bool causal =
        weights.contains(layers + "0.conv_module1.depthwise_conv.chunkwise_conv.weight");
    const int64_t position_queries = size("self_attn_weights.linear_pos.weight", 0);
    const int64_t queries = (size("self_attn_weights.in_proj.weight", 0) - position_queries) / 2,
                  heads = count_heads(known, stack, position_queries, queries);
    const int64_t width = size("norm.bias", 0),
                  unmasked = known_size(known, "encoder_unmasked_dim", stack);
    append("downsampling_factor",
           downsamples ? measured(weights, outer + "downsample.bias", 0) : 1);
    append("num_encoder_layers", count);
    append("encoder_dim", width);
    append("encoder_unmasked_dim", unmasked > 0 ? unmasked : (width <= 256 ? 192 : 256));
    append("feedforward_dim", size("feed_forward2.in_proj.weight", 0));
    append("num_heads", heads);
    append("query_head_dim", queries / heads);
    append("value_head_dim", size("self_attn1.in_proj.weight", 0) / heads);
    append("pos_head_dim", position_queries / heads);
    append("cnn_module_kernel", size(causal ? "conv_module1.depthwise_conv.chunkwise_conv.weight"
                                            : "conv_module1.depthwise_conv.weight",
                                     2));
    group.put("pos_dim", Value(size("self_attn_weights.linear_pos.weight", 1)));
    group.put("causal", Value(causal));
  }

  group.put("use_ctc", Value(weights.contains("ctc_output.1.weight")));
  group.put("use_transducer", Value(weights.contains("decoder.embedding.weight")));
  if (!weights.contains("decoder.embedding.weight")) return group;
  group.put("decoder_dim", Value(measured(weights, "decoder.embedding.weight", 1)));
  group.put("joiner_dim", Value(measured(weights, "joiner.output_linear.weight", 1)));
  group.put("context_size", Value(weights.contains("decoder.conv.weight")
                                      ? measured(weights, "decoder.conv.weight", 2)
                                      : 1));
  return group;
}

int64_t measure_symbols(const NamedTensors& weights) {
  return measured(
      weights,
      weights.contains("ctc_output.1.weight") ? "ctc_output.1.weight" : "decoder.embedding.weight",
      0);
}

}  // namespace fairtrain::zipformer
