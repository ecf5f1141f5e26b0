#include "fairtrain/models/wav2vec2/nn/front_end.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include "fairtrain/ops/bias_gelu.h"
#include "fairtrain/ops/first_convolution.h"
#include "fairtrain/ops/norm_gelu.h"
#include "fairtrain/ops/packing.h"
#include "fairtrain/ops/recompute.h"
#include "fairtrain/ops/strided_convolution.h"

namespace fairtrain::wav2vec2 {
namespace {

/// The first layer's output is a hundred times the audio. So on a CPU, which gains nothing by
/// having all of it at once, and to recompute, utterances go through in groups of about this many
/// samples.
constexpr int64_t kGroupSamples = 65536;

}  // namespace

FrontEnd::FrontEnd(const Scope& scope, ConvStack stack, Norm norm, bool with_bias)
    : stack_(std::move(stack)), norm_(norm) {
  int64_t inputs = 1;
  for (const ConvShape& shape : stack_.layers) {
    const Scope block = scope.child(fmt::format("conv_layers.{}", layers_.size()));
    const int64_t fan_in = inputs * shape.kernel;
    Layer layer;
    layer.weight = block.add("0.weight", {shape.channels, inputs, shape.kernel},
                             Init::normal(std::sqrt(2.0 / fan_in)));
    if (with_bias) layer.bias = block.add("0.bias", {shape.channels}, nn::fan_in_uniform(fan_in));
    if (norm == Norm::kEveryLayer) {
      layer.norm = nn::LayerNorm::make(block.child("2.1"), shape.channels);
    } else if (layers_.empty()) {
      layer.norm = nn::LayerNorm::make(block.child("2"), shape.channels);
    }
    layers_.push_back(std::move(layer));
    inputs = shape.channels;
  }
}

at::Tensor FrontEnd::convolve(const Padded& audio, std::span<const int64_t> frames, Kernels kernels,
                              const DerivedWeights& derived) const {
  const Layer& first = layers_.front();
  const ConvShape& shape = stack_.layers.front();
  const ops::Windows windows = ops::cut_windows(audio, shape.kernel, shape.stride, stack_.hop());
  const auto finish = [&](const at::Tensor& y, const at::Tensor& bias, const Layer& layer) {
    return layer.norm ? ops::norm_gelu(y, bias, layer.norm->affine(), kernels)
                      : ops::bias_gelu(y, bias, {}, kernels);
  };
  at::Tensor x =
      norm_ == Norm::kFirstOverTime
          ? ops::convolve_normalize_gelu(windows, first.weight, first.norm->affine(), kernels,
                                         derived)
          : finish(ops::convolve_windows(windows, {first.weight, first.bias}, derived), {}, first);
  for (size_t i = 1; i < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    x = ops::strided_convolution(x, layer.weight, stack_.layers[i].stride, kernels, derived);
    x = finish(x, layer.bias, layer);
  }
  return ops::take_rows(x, ops::runs(ops::starts_of(windows.blocks), frames));
}

std::vector<at::Tensor> FrontEnd::weights() const {
  std::vector<at::Tensor> all;
  for (const Layer& layer : layers_) {
    all.push_back(layer.weight);
    if (layer.bias.defined()) all.push_back(layer.bias);
    if (layer.norm) all.insert(all.end(), {layer.norm->gain, layer.norm->shift});
  }
  return all;
}

Packed FrontEnd::operator()(const Padded& audio, const std::vector<int64_t>& frames,
                            const Step& step, bool recompute) const {
  if (!audio.values.is_cpu() && !recompute) {
    return {convolve(audio, frames, step.kernels, step.derived), frames};
  }
  // A recomputed block must derive its weights itself, both times.
  const DerivedWeights derived = recompute ? DerivedWeights() : step.derived;
  std::vector<at::Tensor> parts;
  for (size_t first = 0; first < frames.size();) {
    Padded group;
    for (int64_t samples = 0;
         samples < kGroupSamples && first + group.lengths.size() < frames.size();
         samples += group.lengths.back()) {
      group.lengths.push_back(audio.lengths[first + group.lengths.size()]);
    }
    group.values = audio.values.narrow(0, first, std::ssize(group.lengths));
    const std::vector kept(frames.begin() + first, frames.begin() + first + group.lengths.size());
    const auto run = [this, lengths = group.lengths, kept, kernels = step.kernels,
                      derived](const std::vector<at::Tensor>& samples) {
      return convolve({samples.front(), lengths}, kept, kernels, derived);
    };
    parts.push_back(recompute ? ops::recomputed(run, {group.values}, weights())
                              : run({group.values}));
    first += group.lengths.size();
  }
  return {at::cat(parts), frames};
}

int64_t FrontEnd::activation_bytes(const std::vector<int64_t>& samples, bool trains, bool recompute,
                                   Kernels kernels) const {
  const at::Tensor& weight = layers_.front().weight;
  const int64_t total = std::reduce(samples.begin(), samples.end());
  const int64_t at_once = weight.is_cpu() || recompute
                              ? std::min(total, kGroupSamples + std::ranges::max(samples))
                              : total;
  const int64_t held = trains && !recompute ? total : at_once;
  // A layer keeps its output and the input of its GELU, and with a layer norm that one's input too.
  // The tuned first convolution keeps its output alone, and the tuned norm nothing for its GELU.
  const int64_t channels = stack_.layers.front().channels;
  const bool tuned =
      norm_ == Norm::kEveryLayer
          ? kernels.has(TunedOp::kNormGelu) && ops::can_fuse_norm_gelu(channels)
          : kernels.has(TunedOp::kFirstConvolution) && ops::can_fuse_first_convolution(channels);
  const auto tensors_kept = [&](size_t layer) {
    if (norm_ == Norm::kEveryLayer) return tuned ? 2 : 3;
    return tuned && layer == 0 ? 1 : 2;
  };
  double kept = 0, rows = 1;  // For each sample.
  for (size_t i = 0; i < layers_.size(); ++i) {
    rows /= static_cast<double>(stack_.layers[i].stride);
    kept += rows * stack_.layers[i].channels * tensors_kept(i);
  }
  // What exists at once with no backward pass, as a multiple of the first layer's output.
  const double widest = static_cast<double>(channels) / stack_.layers.front().stride;
  const double passing = at_once * widest * (tuned ? 1.5 : norm_ == Norm::kEveryLayer ? 2.2 : 1.7);
  const double values = trains ? passing / 2 + held * kept : passing;
  // The first layer's windows, in fp32 with their padding. They matter only beside few channels.
  const ConvShape& first = stack_.layers.front();
  const int64_t windows = held / first.stride * (first.kernel + 8);
  return std::llround(values * weight.element_size()) + windows * int64_t{sizeof(float)};
}

OpUses FrontEnd::tuned_ops(bool trains) const {
  OpUses uses;
  const auto add = [&](TunedOp op, std::vector<int64_t> sizes) {
    uses.push_back({.op = op, .sizes = std::move(sizes), .trains = trains});
  };
  for (size_t i = 0; i < layers_.size(); ++i) {
    const auto [channels, kernel, stride] = stack_.layers[i];
    if (i > 0) {
      add(TunedOp::kStridedConvolution, {stack_.layers[i - 1].channels, channels, kernel, stride});
    }
    if (norm_ == Norm::kEveryLayer) {
      add(TunedOp::kNormGelu, {channels});
    } else if (i == 0) {
      add(TunedOp::kFirstConvolution, {channels, kernel, stride, stack_.hop()});
    } else {
      add(TunedOp::kBiasGelu, {channels});
    }
  }
  return uses;
}

}  // namespace fairtrain::wav2vec2
