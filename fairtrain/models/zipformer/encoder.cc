#include "fairtrain/models/zipformer/encoder.h"

#include <algorithm>

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/ones_like.h>

#include "fairtrain/ops/recompute.h"

namespace fairtrain::zipformer {
namespace {

/// Cuts `x` to so many channels, or adds zeros.
at::Tensor with_width(const at::Tensor& x, int64_t width) {
  return x.size(2) == width ? x : at::constant_pad_nd(x, {0, width - x.size(2)});
}

/// Zeroes a stack's upper channels where `first` is 0, and the upper half of those also where
/// `second` is. Both are [utterances, 1, 1], or else undefined like the result.
at::Tensor feature_mask(const at::Tensor& first, const at::Tensor& second,
                        const StackShape& shape) {
  const int64_t upper = shape.width - shape.unmasked_width;
  if (!first.defined() || upper == 0) return {};
  const auto over = [](const at::Tensor& kept, int64_t channels) {
    return kept.expand({-1, 1, channels});
  };
  return at::cat({over(at::ones_like(first), shape.unmasked_width), over(first, upper / 2),
                  over(first.mul(second), upper - upper / 2)},
                 2);
}

at::Tensor perhaps_recomputed(const Run& run,
                              const std::function<at::Tensor(const at::Tensor&)>& block,
                              const at::Tensor& x, const std::vector<at::Tensor>& weights) {
  if (!run.step.recompute) return block(x);
  return ops::recomputed(
      [block](const std::vector<at::Tensor>& inputs) { return block(inputs.front()); }, {x},
      weights);
}

}  // namespace

std::vector<Encoder::Stack> Encoder::make_stacks(const Scope& scope, const Shape& shape) {
  std::vector<Stack> stacks(shape.stacks.size());
  for (int64_t index = 0; index < std::ssize(stacks); ++index) {
    const StackShape& own = shape.stacks[index];
    const Scope outer = scope.child(std::to_string(index)),
                layers = outer.child(own.downsampling > 1 ? "encoder.layers" : "layers");
    if (own.downsampling > 1)
      stacks[index].downsample.emplace(outer.child("downsample"), own.downsampling);
    for (int64_t layer = 0; layer < own.layers; ++layer)
      stacks[index].layers.emplace_back(layers.child_like(std::to_string(layer), "0"), shape, index,
                                        layer);
    if (own.downsampling > 1) stacks[index].bypass.emplace(outer.child("out_combiner"), own.width);
  }
  return stacks;
}

Encoder::Encoder(const Scope& root, const Shape& shape)
    : shape_(shape),
      front_end_(root.child("encoder_embed"), shape),
      stacks_(make_stacks(root.child("encoder.encoders"), shape)),
      downsample_(root.child("encoder.downsample_output"), 2) {}

at::Tensor Encoder::run_stack(int64_t index, const Padded& input, const at::Tensor& mask,
                              Chunking chunking, const Run& run, StreamState* state) const {
  const Stack& stack = stacks_[index];
  const Padded own = stack.downsample ? (*stack.downsample)(input, run) : input;
  const StackFrames frames =
      StackFrames::of(own, shape_, index, chunking,
                      state != nullptr ? std::optional(state->frames) : std::nullopt, run);
  at::Tensor x = masked(own.values, mask);
  run.step.inspect(fmt::format("the input of stack {}", index), x);
  for (size_t i = 0; i < stack.layers.size(); ++i) {
    const Layer* layer = &stack.layers[i];
    LayerMemory* memory = state != nullptr ? &state->stacks[index][i] : nullptr;
    x = masked(
        perhaps_recomputed(
            run, [=](const at::Tensor& values) { return (*layer)(values, frames, run, memory); }, x,
            layer->weights()),
        mask);
  }
  if (!stack.bypass) return x;
  const at::Tensor repeated =
      x.unsqueeze(2).expand({-1, -1, shape_.stacks[index].downsampling, -1}).flatten(1, 2);
  return (*stack.bypass)(input.values, repeated.narrow(1, 0, input.values.size(1)), run);
}

Padded Encoder::run_stacks(Padded x, Chunking chunking, const Run& run, StreamState* state) const {
  const auto draw = [&](const char* name) {
    return run.chance.keep(name, {x.values.size(0), 1, 1}, schedules().feature_mask);
  };
  const at::Tensor first = draw("encoder.feature_mask1"), second = draw("encoder.feature_mask2");
  std::vector<at::Tensor> outputs;
  for (int64_t index = 0; index < std::ssize(stacks_); ++index) {
    const StackShape& own = shape_.stacks[index];
    x.values = with_width(x.values, own.width);
    x.values = outputs.emplace_back(
        run_stack(index, x, feature_mask(first, second, own), chunking, run, state));
    run.step.inspect(fmt::format("encoder.encoders.{}", index), x.values);
  }

  // Each channel comes from the last stack that has it.
  std::vector<at::Tensor> pieces;
  int64_t width = 0;
  for (auto output = outputs.rbegin(); output != outputs.rend(); ++output) {
    if (output->size(2) > width) pieces.push_back(output->slice(2, width));
    width = std::max(width, output->size(2));
  }
  return downsample_({at::cat(pieces, 2), x.lengths}, run);
}

Padded Encoder::operator()(const Padded& filter_banks, Chunking chunking, const Run& run) const {
  std::vector<int64_t> lengths = filter_banks.lengths;
  std::ranges::transform(lengths, lengths.begin(), FrontEnd::frames);
  const auto embed = [this, lengths, run](const at::Tensor& values) {
    return front_end_(values, lengths, run);
  };
  return run_stacks(
      {perhaps_recomputed(run, embed, filter_banks.values, front_end_.weights()), lengths},
      chunking, run, nullptr);
}

at::Tensor Encoder::advance(const at::Tensor& filter_banks, int64_t count, Chunking chunking,
                            StreamState& state) const {
  while (state.stacks.size() < stacks_.size())
    state.stacks.emplace_back(stacks_[state.stacks.size()].layers.size());
  const Run run;
  at::Tensor output =
      run_stacks({front_end_.advance(filter_banks, count, state.front_end, run), {count}}, chunking,
                 run, &state)
          .values;
  state.frames += count;
  return output;
}

}  // namespace fairtrain::zipformer
