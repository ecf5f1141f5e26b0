#include "fairtrain/models/zipformer/shape.h"

#include <algorithm>

namespace fairtrain::zipformer {
namespace {

struct StackOption {
  const char* key;
  int64_t StackShape::* field;
  std::vector<int64_t> fallback;
  const char* help;
};

/// The first one gives the number of stacks.
const std::vector<StackOption>& stack_options() {
  static const std::vector<StackOption> options = {
      {"downsampling_factor",
       &StackShape::downsampling,
       {1, 2, 4, 8, 4, 2},
       "For each stack, how many frames of 20 ms make one of its own."},
      {"num_encoder_layers",
       &StackShape::layers,
       {2, 2, 3, 4, 3, 2},
       "Each stack's layers. This and the next have one value, or one for each stack."},
      {"encoder_dim", &StackShape::width, {192, 256, 384, 512, 384, 256}, "Each stack's width."},
      {"encoder_unmasked_dim",
       &StackShape::unmasked_width,
       {192, 192, 256, 256, 256, 192},
       "The channels of each stack that training never masks."},
      {"feedforward_dim",
       &StackShape::feedforward_width,
       {512, 768, 1024, 1536, 1024, 768},
       "The hidden width of each stack's middle feed-forward module."},
      {"num_heads", &StackShape::heads, {4, 4, 4, 8, 4, 4}, "Each stack's attention heads."},
      {"query_head_dim", &StackShape::query_width, {32}, "The width of a head's queries and keys."},
      {"value_head_dim", &StackShape::value_width, {12}, "The width of a head's values."},
      {"pos_head_dim",
       &StackShape::position_query_width,
       {4},
       "The width of a head's queries for positions."},
      {"cnn_module_kernel",
       &StackShape::kernel,
       {31, 31, 15, 15, 15, 31},
       "Each stack's convolution kernel, which is odd."},
  };
  return options;
}

constexpr double kLargestSize = 1 << 16;

std::vector<StackShape> declare_stacks(config::Section& model) {
  std::vector<StackShape> stacks;
  for (const auto& [key, field, fallback, help] : stack_options()) {
    std::vector<int64_t> values =
        model.option(key, fallback, help, config::in_range(1, kLargestSize));
    if (stacks.empty()) stacks.resize(std::max<size_t>(values.size(), 1));
    model.require(values.size() == 1 || values.size() == stacks.size(), key,
                  fmt::format("{} has {} values, and model.downsampling_factor gives {} stacks",
                              model.path(key), values.size(), stacks.size()),
                  "give one value, or one for each stack");
    values.resize(stacks.size(), values.empty() ? 1 : values.front());
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].*field = values[i];
  }
  for (StackShape& stack : stacks) {
    model.require(stack.kernel % 2 == 1, "cnn_module_kernel",
                  fmt::format("a convolution kernel of {} has no middle", stack.kernel),
                  "give odd numbers");
    model.require(stack.width >= 2 && stack.feedforward_width >= 2, "encoder_dim",
                  "a stack is narrower than 2");
    stack.unmasked_width = std::min(stack.unmasked_width, stack.width);
  }
  return stacks;
}

}  // namespace

Shape Shape::declare(config::Section& model) {
  const auto size = [&](const char* key, int64_t fallback, const char* help) {
    return model.option(key, fallback, help, config::in_range(1, kLargestSize));
  };
  Shape shape{
      .stacks = declare_stacks(model),
      .position_width =
          size("pos_dim", 48, "The width of the table of relative positions, which is even."),
      .decoder_width = size("decoder_dim", 512, "The decoder's width, a multiple of 4."),
      .joiner_width = size("joiner_dim", 512, "The joiner's width."),
      .context = size("context_size", 2, "The earlier tokens that the decoder sees."),
      .causal = model.option(
          "causal", false, "Train in chunks that see nothing later, so that the model can stream."),
      .has_transducer = model.option("use_transducer", true, "Have a decoder and a joiner."),
      .has_ctc = model.option("use_ctc", false, "Have a CTC head."),
  };
  std::vector<int64_t> channels = model.option<std::vector<int64_t>>(
      "front_end_channels", {8, 32, 128},
      "Those of the three convolutions. icefall has no flag for them.",
      config::in_range(1, kLargestSize));
  model.require(channels.size() == 3, "front_end_channels",
                "model.front_end_channels must be three numbers");
  channels.resize(3);
  std::ranges::copy(channels, shape.front_end_channels.begin());
  model.require(shape.position_width % 2 == 0, "pos_dim", "model.pos_dim must be even");
  model.require(shape.decoder_width % 4 == 0 || shape.context == 1, "decoder_dim",
                "model.decoder_dim must be a multiple of 4");
  model.require(shape.has_transducer || shape.has_ctc, "use_transducer",
                "the model would have no output", "turn on model.use_transducer or model.use_ctc");
  return shape;
}

Shape Shape::of(const config::Value& group) {
  const config::Reader reader(config::Value(config::Value::Map{{"model", group}}),
                              config::Reader::Unknown::kIgnore);
  config::Section model = reader.section("model");
  Shape shape = declare(model);
  reader.finish();
  return shape;
}

config::Value Shape::to_config() const {
  using config::Value;
  Value group(Value::Map{{"causal", Value(causal)}});
  for (const StackOption& option : stack_options()) {
    Value::List values;
    for (const StackShape& stack : stacks) values.emplace_back(stack.*option.field);
    group.put(option.key, Value(std::move(values)));
  }
  Value::List channels;
  for (const int64_t count : front_end_channels) channels.emplace_back(count);
  group.put_all("", Value(Value::Map{{"front_end_channels", Value(std::move(channels))},
                                     {"pos_dim", Value(position_width)},
                                     {"decoder_dim", Value(decoder_width)},
                                     {"joiner_dim", Value(joiner_width)},
                                     {"context_size", Value(context)},
                                     {"use_transducer", Value(has_transducer)},
                                     {"use_ctc", Value(has_ctc)}}));
  return group;
}

int64_t Shape::width() const { return std::ranges::max(stacks, {}, &StackShape::width).width; }

}  // namespace fairtrain::zipformer
