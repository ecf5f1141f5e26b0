#include "fairtrain/nn/speech_transformer.h"

#include <cmath>
#include <numeric>

#include "fairtrain/ops/bias_gelu.h"
#include "fairtrain/ops/centred_convolution.h"

namespace fairtrain::nn {

namespace {

std::vector<std::pair<std::string, Activation>> activation_names() {
  return {{"gelu", Activation::kGelu},          {"gelu_accurate", Activation::kGeluTanh},
          {"gelu_fast", Activation::kGeluTanh}, {"relu", Activation::kRelu},
          {"tanh", Activation::kTanh},          {"linear", Activation::kLinear}};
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
      .position_kernel = size("conv_pos", 128, "The positional convolution's kernel."),
      .position_groups = size("conv_pos_groups", 16, "The positional convolution's groups."),
  };
  for (const auto& [key, parts] : {std::pair{"encoder_attention_heads", shape.heads},
                                   std::pair{"conv_pos_groups", shape.position_groups}}) {
    section.require(shape.width % parts == 0, key,
                    fmt::format("{} is {}, which does not divide encoder_embed_dim, {}",
                                section.path(key), parts, shape.width),
                    "change one of them");
  }
  return shape;
}

config::Value SpeechTransformerShape::to_config() const {
  using config::Value;
  const auto names = activation_names();
  return Value(Value::Map{
      {"encoder_layers", Value(layers)},
      {"encoder_embed_dim", Value(width)},
      {"encoder_ffn_embed_dim", Value(hidden_width)},
      {"encoder_attention_heads", Value(heads)},
      {"activation_fn",
       Value(std::ranges::find(names, activation, &decltype(names)::value_type::second)->first)},
      {"layer_norm_first", Value(norm_first)},
      {"conv_pos", Value(position_kernel)},
      {"conv_pos_groups", Value(position_groups)},
  });
}

SpeechTransformer::SpeechTransformer(const Scope& scope, const SpeechTransformerShape& shape,
                                     const TransformerDropouts& dropouts, bool recompute)
    : shape_(shape), dropouts_(dropouts) {
  const Scope position = scope.child("pos_conv.0");
  const int64_t kernel = shape.position_kernel, per_group = shape.width / shape.position_groups;
  const double deviation = std::sqrt(4.0 / (kernel * shape.width));
  position_bias_ = position.add("bias", {shape.width}, Init::constant(0));
  // The norm that the direction is expected to have at each tap.
  position_magnitude_ = position.add(
      "weight_g", {1, 1, kernel}, Init::constant(deviation * std::sqrt(shape.width * per_group)));
  position_direction_ =
      position.add("weight_v", {shape.width, per_group, kernel}, Init::normal(deviation));

  if (!shape_.norm_first) norm_ = LayerNorm::make(scope.child("layer_norm"), shape.width);
  layers_ = LayerStack(scope.child("layers"), {.layer = shape.layer(),
                                               .layers = shape.layers,
                                               .dropouts = dropouts,
                                               .recompute = recompute,
                                               .label = "encoder.layers"});
  if (shape_.norm_first) norm_ = LayerNorm::make(scope.child("layer_norm"), shape.width);
}

at::Tensor SpeechTransformer::position(const Packed& frames, const Step& step) const {
  const at::Tensor weight = step.derived.get(position_direction_, [&] {
    const at::Tensor direction = position_direction_.to(at::kFloat);
    const at::Tensor inverse_norm =
        direction.square().sum(at::IntArrayRef{0, 1}, /*keepdim=*/true).rsqrt();
    return direction.mul(inverse_norm.mul(position_magnitude_))
        .to(position_direction_.scalar_type());
  });
  const int64_t fold = ops::best_fold(frames.values.size(0), weight);
  return ops::bias_gelu(ops::centred_convolution(frames, {weight, {}}, fold, step.derived),
                        position_bias_, {}, step.kernels);
}

Packed SpeechTransformer::operator()(const Packed& frames, const Layout& layout, const Step& step,
                                     std::optional<int64_t> depth) const {
  at::Tensor x = frames.values.add(position(frames, step));
  if (!shape_.norm_first) x = norm_(x);
  step.inspect("encoder.pos_conv", x);
  x = dropout(x, dropouts_.residual, layout.noise().child("position"), step);

  const LayerNorm* closing = shape_.norm_first && !depth ? &norm_ : nullptr;
  return {layers_({x, layout}, step, {.depth = depth, .closing = closing}), frames.lengths};
}

ActivationBytes SpeechTransformer::activation_bytes(const std::vector<int64_t>& frames,
                                                    Kernels kernels) const {
  const int64_t element = position_bias_.element_size();
  const int64_t width = shape_.width, rows = std::reduce(frames.begin(), frames.end());
  const int64_t banded_gradient =
      ops::best_fold(rows, position_bias_) * element * position_direction_.numel();
  const int64_t position = derived_bytes(frames) + banded_gradient + 4 * rows * width * element;
  return layers_.activation_bytes(frames, kernels) + position;
}

int64_t SpeechTransformer::derived_bytes(const std::vector<int64_t>& frames) const {
  // The positional convolution's banded weight, and the fp32 steps of its weight norm.
  const int64_t fold = ops::best_fold(std::reduce(frames.begin(), frames.end()), position_bias_);
  return (fold * position_bias_.element_size() + 3 * int64_t{sizeof(float)}) *
         position_direction_.numel();
}

OpUses SpeechTransformer::tuned_ops() const {
  OpUses uses = layers_.tuned_ops();
  uses.push_back({TunedOp::kBiasGelu, {shape_.width}});
  return uses;
}

}  // namespace fairtrain::nn
