#include "fairtrain/models/transformer/shape.h"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

#include "fairtrain/base/strings.h"

namespace fairtrain::transformer {
namespace {

const std::map<std::string, nn::Activation, std::less<>> kActivations = {
    {"relu", nn::Activation::kRelu},          {"gelu", nn::Activation::kGelu},
    {"gelu_fast", nn::Activation::kGeluTanh}, {"gelu_accurate", nn::Activation::kGeluTanh},
    {"tanh", nn::Activation::kTanh},          {"linear", nn::Activation::kLinear}};

const config::Range kSizeRange = config::in_range(1, 1 << 20),
                    kChanceRange = config::in_range(0, 1);

/// Calls `visit(key, field, help, range)` for each option, which both reading and writing go by.
template <class Visit>
void for_each_option(Shape& shape, const Visit& visit) {
  const auto visit_stack = [&](const std::string& name, StackShape& stack) {
    visit(name + "_layers", stack.layers, "Layers.", config::in_range(1, 1000));
    visit(name + "_embed_dim", stack.width, "The width.", kSizeRange);
    visit(name + "_ffn_embed_dim", stack.hidden_width, "The width inside the feed-forward blocks.",
          kSizeRange);
    visit(name + "_attention_heads", stack.heads, "Attention heads.", kSizeRange);
    visit(name + "_normalize_before", stack.norm_first, "Each block's norm comes first.", {});
    visit(name + "_learned_pos", stack.learned_positions,
          "Positions are learned, and not sinusoids.", {});
    visit(name + "_layerdrop", stack.layer_drop, "The chance that training skips a layer.",
          kChanceRange);
  };
  visit_stack("encoder", shape.encoder);
  if (shape.has_decoder()) {
    visit_stack("decoder", shape.decoder);
    visit("share_all_embeddings", shape.share_all_embeddings,
          "Both embeddings and the output layer are one matrix.", {});
    visit("share_decoder_input_output_embed", shape.share_output,
          "The decoder's embedding is also the output layer.", {});
  } else {
    visit("pooler_activation_fn", shape.pooler_activation, "The classification head's activation.",
          {});
    visit("pooler_dropout", shape.pooler_dropout, "Dropout in the classification head.",
          kChanceRange);
  }
  visit("activation_fn", shape.activation,
        "The activation: relu, gelu, gelu_accurate, tanh or linear.", {});
  visit("no_scale_embedding", shape.no_scale_embedding,
        "Embeddings are not multiplied by the root of the width.", {});
  visit("layernorm_embedding", shape.layernorm_embedding, "A norm follows the embeddings.", {});
  visit("no_token_positional_embeddings", shape.no_positions, "No positions are added.", {});
  visit("dropout", shape.dropout, "Dropout after the embeddings and after each block.",
        kChanceRange);
  visit("attention_dropout", shape.attention_dropout, "Dropout on attention weights.",
        kChanceRange);
  visit("activation_dropout", shape.activation_dropout, "Dropout after the activation.",
        kChanceRange);
}

/// The other key under which a config may have an option: Hydra's `encoder.layers` for the flags'
/// `encoder_layers`, and an older name of one dropout. It is declared only where it is used, so
/// that the help lists each option once.
std::string other_key(std::string key) {
  if (key.starts_with("encoder_") || key.starts_with("decoder_"))
    return key.replace(key.find('_'), 1, ".");
  return key == "activation_dropout" ? "relu_dropout" : key;
}

template <class T>
std::optional<T> declare_either(config::Section& model, const std::string& key,
                                const std::string& help, config::Range range) {
  std::optional<T> flat = model.optional<T>(key, help, range);
  if (other_key(key) == key || !model.is_set(other_key(key))) return flat;
  const std::optional<T> other = model.optional<T>(other_key(key), help, range);
  // A flag, which sets the flat key, wins over a file. In fairseq a dropout of 0 gives way.
  return flat && !(key == "activation_dropout" && *flat == T()) ? flat : other;
}

void declare_decoder(config::Section& model, const Architecture& architecture, Shape& shape) {
  for (const auto& [name, field] :
       {std::pair{"embed_dim", &StackShape::width}, {"ffn_embed_dim", &StackShape::hidden_width}}) {
    const bool follows = architecture.decoder_follows_encoder &&
                         model.is_set(fmt::format("encoder_{}", name)) &&
                         !model.is_set(fmt::format("decoder_{}", name)) &&
                         !model.is_set(fmt::format("decoder.{}", name));
    if (follows) shape.decoder.*field = shape.encoder.*field;
  }
  for (const char* key : {"decoder_input_dim", "decoder_output_dim"}) {
    const auto width = declare_either<int64_t>(
        model, key, "If it is set, it must be decoder_embed_dim.", kSizeRange);
    model.require(
        width.value_or(shape.decoder.width) == shape.decoder.width, key,
        fmt::format(
            "fairtrain lacks the projection that a model.{} other than the decoder's width needs",
            key),
        "remove it");
  }
  const auto positions = [&](const char* key) {
    return model
        .optional<int64_t>(key, "The positions that the model has. By default the task's.",
                           kSizeRange)
        .value_or(0);
  };
  shape.encoder.max_positions = positions("max_source_positions");
  shape.decoder.max_positions = positions("max_target_positions");
  shape.decoder.may_end_in_norm = !model.option(
      "no_decoder_final_norm", false, "A decoder whose norms come first has none at its end.");
  shape.share_output = shape.share_output || shape.share_all_embeddings;
  model.require(
      !shape.share_all_embeddings || shape.encoder.width == shape.decoder.width,
      "share_all_embeddings",
      fmt::format("shared embeddings need one width, but the encoder's is {} and the decoder's {}",
                  shape.encoder.width, shape.decoder.width),
      "set both model.encoder_embed_dim and model.decoder_embed_dim");
}

void check_stack(config::Section& model, const std::string& name, const StackShape& stack) {
  model.require(stack.width % stack.heads == 0, name + "_attention_heads",
                fmt::format("the {}'s width, {}, is no multiple of its {} heads", name, stack.width,
                            stack.heads),
                fmt::format("set model.{}_attention_heads to a divisor of the width", name));
}

}  // namespace

Shape declare_shape(const config::Reader& reader, const Architecture& architecture) {
  config::Section model = reader.section("model");
  Shape shape = architecture.shape;
  for_each_option(
      shape, [&]<class T>(const std::string& key, T& field, const char* help, config::Range range) {
        field = declare_either<T>(model, key,
                                  fmt::format("{} By default the architecture's.", help), range)
                    .value_or(field);
      });
  for (const auto& [key, name] : {std::pair{"activation_fn", shape.activation},
                                  {"pooler_activation_fn", shape.pooler_activation}}) {
    model.require(kActivations.contains(name), key,
                  fmt::format("there is no activation '{}'", name),
                  "use relu, gelu, gelu_accurate, tanh or linear");
  }
  check_stack(model, "encoder", shape.encoder);
  if (shape.has_decoder()) {
    declare_decoder(model, architecture, shape);
    check_stack(model, "decoder", shape.decoder);
  } else {
    shape.encoder.max_positions =
        model
            .optional<int64_t>("max_positions",
                               "The positions that the model has. By default the task's.",
                               kSizeRange)
            .value_or(0);
    shape.share_output =
        !model.option("untie_weights_roberta", false, "The output layer has a weight of its own.");
  }
  shape.recompute =
      model.incidental().option("checkpoint_activations", false,
                                "Recompute each layer in the backward pass, to save memory.");
  return shape;
}

config::Value options_of(const Shape& shape) {
  config::Value options{config::Value::Map()};
  Shape copy = shape;
  for_each_option(copy, [&](const std::string& key, const auto& field, const char* /*help*/,
                            config::Range /*range*/) { options.put(key, config::Value(field)); });
  if (shape.has_decoder()) {
    options.put("max_source_positions", config::Value(shape.encoder.max_positions));
    options.put("max_target_positions", config::Value(shape.decoder.max_positions));
    options.put("no_decoder_final_norm", config::Value(!shape.decoder.may_end_in_norm));
  } else {
    options.put("max_positions", config::Value(shape.encoder.max_positions));
    options.put("untie_weights_roberta", config::Value(!shape.share_output));
  }
  return options;
}

nn::Activation activation_named(std::string_view name) { return kActivations.find(name)->second; }

}  // namespace fairtrain::transformer
