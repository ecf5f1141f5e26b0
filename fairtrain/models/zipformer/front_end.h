#pragma once

#include <algorithm>
#include <array>

#include "fairtrain/models/zipformer/blocks.h"
#include "fairtrain/models/zipformer/shape.h"

namespace fairtrain::zipformer {

/// From filter banks at 100 Hz to the first stack's input at 50 Hz: three convolutions, a ConvNeXt
/// block and a projection.
class FrontEnd {
 public:
  /// The output frames on either side that the ConvNeXt block sees.
  static constexpr int64_t kReach = 3;

  static int64_t frames(int64_t filter_banks) { return std::max<int64_t>(filter_banks - 7, 0) / 2; }
  /// The filter banks from which frames() gives so many.
  static int64_t filter_banks(int64_t frames) { return 2 * frames + 7; }
  /// The frequency bins after the second convolution and the third.
  static constexpr std::array<int64_t, 2> kBins{39, 19};

  FrontEnd(const Scope& scope, const Shape& shape);

  /// [utterances, frames, width]. `lengths` are in output frames.
  at::Tensor operator()(const at::Tensor& filter_banks, const std::vector<int64_t>& lengths,
                        const Run& run) const;

  /// The first `count` frames of one utterance's filter banks, which has fewer than kReach further
  /// ones only at its end. `earlier` is the block's input before them, and undefined at the start.
  at::Tensor advance(const at::Tensor& filter_banks, int64_t count, at::Tensor& earlier,
                     const Run& run) const;

  const std::vector<at::Tensor>& weights() const { return weights_; }

 private:
  /// [utterances, frames, bins, channels]
  at::Tensor convolve(const at::Tensor& filter_banks, const Run& run) const;
  /// All that follows the block's depthwise convolution, whose result is `spread`.
  at::Tensor finish(const at::Tensor& x, const at::Tensor& spread, const Run& run) const;

  std::string name_;
  std::array<nn::Linear, 3> convolutions_;
  nn::Linear depthwise_;
  nn::Linear expand_;
  nn::Linear contract_;
  nn::Linear out_;
  BiasNorm norm_;
  std::vector<at::Tensor> weights_;
};

}  // namespace fairtrain::zipformer
