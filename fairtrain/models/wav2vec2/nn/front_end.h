#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/models/wav2vec2/nn/conv_stack.h"
#include "fairtrain/nn/layers.h"

namespace fairtrain::wav2vec2 {

/// The convolutional feature extractor, which turns a waveform into frames.
///
/// Utterances lie end to end, each from a multiple of the hop, so every layer is one convolution
/// over all of them. The few rows that straddle two utterances are dropped at the end.
class FrontEnd {
 public:
  enum class Norm {
    kFirstOverTime,  ///< Base style: the first layer normalises each channel over time.
    kEveryLayer,     ///< Large style: a layer norm after each convolution.
  };

  FrontEnd(const Scope& scope, ConvStack stack, Norm norm, bool with_bias);

  /// Reads `audio.lengths[i]` samples of each row and gives the first `frames[i]` of its frames.
  /// With `recompute`, a few utterances at a time run again in the backward pass.
  Packed operator()(const Padded& audio, const std::vector<int64_t>& frames, const Step& step,
                    bool recompute) const;

  /// An estimate of the peak activation memory of a pass over utterances of these lengths.
  int64_t activation_bytes(const std::vector<int64_t>& samples, bool trains, bool recompute,
                           Kernels kernels) const;
  OpUses tuned_ops(bool trains) const;

 private:
  struct Layer {
    at::Tensor weight;
    at::Tensor bias;
    std::optional<nn::LayerNorm> norm;
  };

  at::Tensor convolve(const Padded& audio, std::span<const int64_t> frames, Kernels kernels,
                      const DerivedWeights& derived) const;
  std::vector<at::Tensor> weights() const;

  ConvStack stack_;
  Norm norm_;
  std::vector<Layer> layers_;
};

}  // namespace fairtrain::wav2vec2
