#include "fairtrain/models/wav2vec2/nn/length_adapter.h"

#include <numeric>

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/glu.h>
#include <ATen/ops/linear.h>
#include <fmt/format.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::wav2vec2 {

LengthAdapterShape LengthAdapterShape::declare(config::Section& section,
                                               const nn::LayerVariant& encoder) {
  return {.layers = section.option<int64_t>(
              kLengthAdapterKey, 0,
              "transformers' add_adapter: layers that lower the frame rate. Not in pre-training.",
              config::in_range(0, 8)),
          .kernel = section.option<int64_t>("length_adapter_kernel", 3,
                                            "Their convolutions' kernel.", config::in_range(1, 64)),
          .stride = section.option<int64_t>("length_adapter_stride", 2,
                                            "Their convolutions' stride.", config::in_range(1, 16)),
          .attends = encoder.kind == nn::LayerVariant::Kind::kCausalConformer};
}

config::Value LengthAdapterShape::to_config() const {
  using config::Value;
  if (layers == 0) return Value(Value::Map());
  return Value(Value::Map{{kLengthAdapterKey, Value(layers)},
                          {"length_adapter_kernel", Value(kernel)},
                          {"length_adapter_stride", Value(stride)}});
}

int64_t LengthAdapterShape::after_layer(int64_t frames) const {
  const int64_t padded = frames + 2 * padding();
  return frames == 0 || padded < kernel ? 0 : (padded - kernel) / stride + 1;
}

int64_t LengthAdapterShape::after_all(int64_t frames) const {
  for (int64_t i = 0; i < layers; ++i) frames = after_layer(frames);
  return frames;
}

int64_t LengthAdapterShape::hop() const {
  int64_t frames = 1;
  for (int64_t i = 0; i < layers; ++i) frames *= stride;
  return frames;
}

LengthAdapter::LengthAdapter(const Scope& scope, const LengthAdapterShape& shape,
                             const nn::SpeechTransformerShape& encoder,
                             const nn::TransformerDropouts& dropouts)
    : shape_(shape), width_(encoder.width) {
  const auto add_convolution = [&](const Scope& own) {
    const Init init = nn::fan_in_uniform(width_ * shape.kernel);
    return Convolution{own.add("weight", {2 * width_, width_, shape.kernel}, init),
                       own.add("bias", {2 * width_}, init)};
  };
  const nn::LayerShape blocks{.width = width_,
                              .hidden_width = encoder.hidden_width,
                              .heads = encoder.heads,
                              .activation = nn::Activation::kRelu,
                              .norm_first = true};
  for (int64_t i = 0; i < shape.layers; ++i) {
    const Scope own = scope.child(fmt::format("layers.{}", i));
    Layer& layer = layers_.emplace_back();
    if (!shape.attends) {
      layer.main = add_convolution(own.child("conv"));
      continue;
    }
    layer.main_norm = nn::LayerNorm::make(own.child("residual_layer_norm"), width_);
    layer.main = add_convolution(own.child("residual_conv"));
    layer.for_attention = add_convolution(own.child("self_attn_conv"));
    layer.blocks.emplace(own, blocks, dropouts, nn::InitStyle::kBert, /*recompute=*/false);
  }
}

std::vector<int64_t> LengthAdapter::window_rows(const std::vector<int64_t>& lengths) const {
  const std::vector<int64_t> starts = ops::starts_of(lengths);
  std::vector<int64_t> rows;
  for (size_t i = 0; i < lengths.size(); ++i) {
    for (int64_t frame = 0; frame < shape_.after_layer(lengths[i]); ++frame) {
      const int64_t first = frame * shape_.stride - shape_.padding();
      for (int64_t row = first; row < first + shape_.kernel; ++row)
        rows.push_back(row >= 0 && row < lengths[i] ? starts[i] + row : starts.back());
    }
  }
  return rows;
}

at::Tensor LengthAdapter::convolve(const at::Tensor& x, const at::Tensor& rows,
                                   const Convolution& weights) const {
  const at::Tensor windows = at::constant_pad_nd(x, {0, 0, 0, 1})
                                 .index_select(0, rows)
                                 .view({-1, shape_.kernel, width_})
                                 .transpose(1, 2)
                                 .flatten(1);
  return at::glu(at::linear(windows, weights.weight.flatten(1), weights.bias));
}

Packed LengthAdapter::operator()(Packed frames, const Pass& pass) const {
  // A recomputed layer would feed its attention from the residual.
  Step step = pass.step;
  step.recompute = false;
  for (size_t i = 0; i < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    const at::Tensor x = frames.values, rows = upload(window_rows(frames.lengths), x.device());
    for (int64_t& length : frames.lengths) length = shape_.after_layer(length);
    frames.values = convolve(layer.blocks ? layer.main_norm(x) : x, rows, layer.main);
    const std::string label = fmt::format("adapter.layers.{}", i);
    if (layer.blocks) {
      const nn::Layout layout(pass, frames);
      const nn::TransformerLayer::State state{
          .values = frames.values,
          .normed = convolve(layer.blocks->first_norm()(x), rows, layer.for_attention)};
      const nn::LayerContext context{.boundaries = layout.boundaries(),
                                     .noise = layout.noise().child(label),
                                     .places = layout.places()};
      frames.values = (*layer.blocks)(state, context, step).values;
    }
    step.inspect(label, frames.values);
  }
  return frames;
}

int64_t LengthAdapter::activation_bytes(std::vector<int64_t> frames, Kernels kernels) const {
  int64_t bytes = 0;
  for (const Layer& layer : layers_) {
    const int64_t inputs = std::reduce(frames.begin(), frames.end());
    for (int64_t& length : frames) length = shape_.after_layer(length);
    // A convolution keeps its windows and both halves of its gate, and a norm keeps its input.
    const int64_t rows = std::reduce(frames.begin(), frames.end()) * (shape_.kernel + 2);
    bytes += (layer.blocks ? 2 * rows + inputs : rows) * width_ * layer.main.weight.element_size();
    if (layer.blocks) bytes += layer.blocks->kept_bytes(frames, kernels).as_configured;
  }
  return bytes;
}

OpUses LengthAdapter::tuned_ops() const {
  if (layers_.empty()) return {};
  const std::optional<nn::TransformerLayer>& blocks = layers_.front().blocks;
  return blocks ? blocks->tuned_ops() : OpUses();
}

}  // namespace fairtrain::wav2vec2
