#include "fairtrain/nn/speech_transformer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fairtrain::nn {

namespace {

std::vector<std::pair<std::string, Activation>> activation_names() {
  return {{"gelu", Activation::kGelu},          {"gelu_accurate", Activation::kGeluTanh},
          {"gelu_fast", Activation::kGeluTanh}, {"relu", Activation::kRelu},
          {"tanh", Activation::kTanh},          {"linear", Activation::kLinear},
          {"swish", Activation::kSwish}};
}

}  // namespace

SpeechTransformerShape SpeechTransformerShape::declare(config::Section& section) {
  const auto size = [&](std::string_view key, int64_t fallback, std::string_view help) {
    return section.option<int64_t>(key, fallback, help, config::at_least(1));
  };
  const SpeechTransformerShape shape{
      .layers = size("encoder_layers", 12, "Transformer layers."),
      .width = size("encoder_embed_dim", 768, "The transformer's width."),
      .hidden_width = size("encoder_ffn_embed_dim", 3072, "The feed-forward blocks' width."),
      .heads = size("encoder_attention_heads", 12, "Attention heads."),
      .activation = section.choice("activation_fn", activation_names(),
                                   "The feed-forward blocks' activation."),
      .norm_first = section.option("layer_norm_first", false,
                                   "Normalise before each block, as Large does, not after."),
      .position = {size("conv_pos", 128, "The positional convolution's kernel."),
                   size("conv_pos_groups", 16, "The positional convolution's groups.")},
  };
  for (const auto& [key, parts] : {std::pair{"encoder_attention_heads", shape.heads},
                                   std::pair{"conv_pos_groups", shape.position.groups}}) {
    section.require(shape.width % parts == 0, key,
                    fmt::format("{} is {}, which does not divide encoder_embed_dim, {}",
                                section.path(key), parts, shape.width),
                    "change one of them");
  }
  return shape;
}

SpeechTransformerShape SpeechTransformerShape::declare_with_variants(config::Section& section) {
  SpeechTransformerShape shape = declare(section);
  shape.variant = LayerVariant::declare(section);
  shape.position.depth = section.option<int64_t>(
      "pos_conv_depth", 1, "With more than 1, data2vec's stack of positional convolutions.",
      config::in_range(1, 1000));
  shape.position.batch_norm =
      section.option(
          "conv_pos_batch_norm", false,
          "A batch norm before the positional convolution, in place of its weight norm.") &&
      shape.position.depth == 1;
  // fairseq's Conformer ignores activation_fn.
  auto names = activation_names();
  std::ranges::rotate(names, names.end() - 1);
  const Activation of_conformer =
      section.choice("conformer_activation_fn", names, "A Conformer's activation.");
  if (shape.variant.is_conformer()) {
    shape.activation = of_conformer;
    shape.position = {shape.position.kernel, shape.position.groups};
  }
  section.require(shape.norm_first || shape.variant.kind != LayerVariant::Kind::kAdapted,
                  "layer_type", "adapters need layer_norm_first",
                  "use a model in the style of Large, such as MMS or XLS-R");
  const bool has_odd_waves =
      (shape.variant.positions == LayerVariant::Positions::kRotary &&
       shape.width / shape.heads % 2 == 1) ||
      (shape.variant.positions == LayerVariant::Positions::kRelative && shape.width % 2 == 1);
  section.require(!has_odd_waves, "pos_enc_type", "these positions need an even width",
                  "change encoder_embed_dim");
  return shape;
}

config::Value SpeechTransformerShape::to_config() const {
  using config::Value;
  const auto names = activation_names();
  const Value activation_name(
      std::ranges::find(names, activation, &decltype(names)::value_type::second)->first);
  Value keys(Value::Map{
      {"encoder_layers", Value(layers)},
      {"encoder_embed_dim", Value(width)},
      {"encoder_ffn_embed_dim", Value(hidden_width)},
      {"encoder_attention_heads", Value(heads)},
      {variant.is_conformer() ? "conformer_activation_fn" : "activation_fn", activation_name},
      {"layer_norm_first", Value(norm_first)},
      {"conv_pos", Value(position.kernel)},
      {"conv_pos_groups", Value(position.groups)},
  });
  if (position.depth > 1) keys.put("pos_conv_depth", Value(position.depth));
  if (position.batch_norm) keys.put("conv_pos_batch_norm", Value(true));
  keys.put_all("", variant.to_config());
  return keys;
}

SpeechTransformer::SpeechTransformer(const Scope& scope, const SpeechTransformerShape& shape,
                                     const TransformerDropouts& dropouts, bool recompute)
    : shape_(shape), dropouts_(dropouts) {
  if (!shape.variant.is_conformer())
    position_.emplace(scope.child("pos_conv"), shape.width, shape.position);
  const auto add_norm = [&] {
    if (shape.variant.kind != LayerVariant::Kind::kCausalConformer)
      norm_ = LayerNorm::make(scope.child("layer_norm"), shape.width);
  };
  if (!shape_.norm_first) add_norm();
  LayerShape layer = shape.layer();
  if (shape.variant.positions == LayerVariant::Positions::kGatedBuckets) {
    layer.bucket_scores = scope.add("layers.0.self_attn.relative_attention_bias.weight",
                                    {shape.variant.buckets, shape.heads}, Init::normal(0.02));
  }
  layers_ = LayerStack(scope.child("layers"), {.layer = layer,
                                               .layers = shape.layers,
                                               .dropouts = dropouts,
                                               .recompute = recompute,
                                               .label = "encoder.layers"});
  if (shape_.norm_first) add_norm();
}

Packed SpeechTransformer::operator()(const Packed& frames, const Layout& layout, const Step& step,
                                     const Request& request) const {
  at::Tensor x = position_ ? frames.values.add((*position_)(frames, layout, step)) : frames.values;
  if (norm_ && !shape_.norm_first) x = (*norm_)(x);
  step.inspect("encoder.pos_conv", x);
  x = dropout(x, dropouts_.residual, layout.noise().child("position"), step);
  const LayerNorm* closing = norm_ && shape_.norm_first && !request.depth ? &*norm_ : nullptr;
  return {
      layers_({x, layout}, step,
              {.depth = request.depth, .closing = closing, .layer_inputs = request.layer_inputs}),
      frames.lengths};
}

ActivationBytes SpeechTransformer::activation_bytes(const std::vector<int64_t>& frames,
                                                    Kernels kernels) const {
  return layers_.activation_bytes(frames, kernels) +
         (position_ ? position_->activation_bytes(std::reduce(frames.begin(), frames.end())) : 0);
}

int64_t SpeechTransformer::derived_bytes(const std::vector<int64_t>& frames) const {
  return position_ ? position_->derived_bytes(std::reduce(frames.begin(), frames.end())) : 0;
}

OpUses SpeechTransformer::tuned_ops() const {
  OpUses uses = layers_.tuned_ops();
  if (position_) uses.push_back({TunedOp::kBiasGelu, {shape_.width}});
  return uses;
}

}  // namespace fairtrain::nn
