#include <algorithm>
#include <cmath>

#include "fairtrain/audio/kaldi_filter_bank.h"
#include "fairtrain/models/zipformer/model.h"

namespace fairtrain::zipformer {
namespace {

/// The numbers that a part of the model keeps for the backward pass, and the most that it needs
/// beside those at one time.
struct Footprint {
  double kept;
  double passing;
};

/// For one 50 Hz frame of one utterance.
Footprint front_end_footprint(const Shape& shape) {
  const auto [first, second, third] = shape.front_end_channels;
  const double block = 1.0 * FrontEnd::kBins[1] * third;
  const double early =
      2.0 * audio::KaldiFilterBank::kBins * first + 1.0 * FrontEnd::kBins[0] * second;
  return {2 * early + 12 * block, 7 * block};
}

Footprint layer_footprint(const Shape& shape, const StackShape& stack, double utterances,
                          double frames) {
  const double rows = utterances * frames, pairs = stack.heads * frames * frames;
  const double per_row =
      (shape.causal ? 35.0 : 29.0) * stack.width + 6.0 * stack.feedforward_width +
      stack.heads *
          (3.0 * stack.query_width + 2.0 * stack.position_query_width + 4.0 * stack.value_width);
  return {rows * per_row + pairs * (utterances + stack.position_query_width),
          std::max(rows * 4 * stack.feedforward_width,
                   pairs * (3 * utterances + 2 * stack.position_query_width))};
}

}  // namespace

ActivationBytes Zipformer::activation_bytes(const BatchShape& batch, Kernels /*kernels*/) const {
  const Lengths& input = batch.stream(kFilterBanks);
  const double utterances = input.rows.size(),
               frames = FrontEnd::frames(std::ranges::max(input.rows)), rows = utterances * frames;
  const double bytes = c10::elementSize(parameters().runtime().dtype);

  // Going backwards, each part is at work while only the earlier ones still hold their tensors.
  double kept = 0, peak = 0, inputs = rows * 2 * audio::KaldiFilterBank::kBins, recomputing = 0;
  const auto add = [&](Footprint part, double input_size) {
    kept += part.kept + input_size;
    peak = std::max(peak, kept + part.passing);
    inputs += input_size;
    recomputing = std::max(recomputing, inputs + part.kept + part.passing);
  };
  const Footprint front_end = front_end_footprint(shape_);
  add({rows * front_end.kept, rows * front_end.passing}, 0);
  for (const StackShape& stack : shape_.stacks) {
    const double own_frames = std::ceil(frames / stack.downsampling);
    add({}, stack.downsampling > 1 ? 2 * rows * stack.width : 0);
    for (int64_t layer = 0; layer < stack.layers; ++layer)
      add(layer_footprint(shape_, stack, utterances, own_frames),
          utterances * own_frames * stack.width);
  }

  // The losses are in fp32. The bands' width is the criterion's to choose, and 5 is the usual one.
  constexpr double kBand = 5;
  const double wide = sizeof(float) / bytes,
               nodes = batch.streams.contains(kTarget)
                           ? std::ranges::max(batch.stream(kTarget).rows) + 1
                           : 1;
  Footprint heads{2.0 * shape_.width() + (shape_.has_ctc ? 3 * wide * symbols_ : 0), 0};
  if (shape_.has_transducer) {
    heads.kept += wide * (symbols_ + 4 * nodes) + kBand * (shape_.joiner_width + wide * symbols_);
    heads.passing =
        std::max(kBand * 2 * wide * std::max(symbols_, shape_.joiner_width), 12 * wide * nodes);
  }
  add({rows / 2 * heads.kept, rows / 2 * heads.passing}, rows * shape_.width());
  return {std::llround(bytes * (options_.recompute ? recomputing : peak)),
          std::llround(bytes * recomputing)};
}

}  // namespace fairtrain::zipformer
