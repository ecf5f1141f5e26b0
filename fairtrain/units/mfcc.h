#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

namespace fairtrain::units {

/// HuBERT's first features: 13 cepstra as Kaldi computes them by default, but with no dither and no
/// energy term, then their first and second differences.
class Mfcc {
 public:
  static constexpr int64_t kSampleRate = 16000;
  static constexpr int64_t kHop = 160;
  static constexpr int64_t kWidth = 39;

  explicit Mfcc(at::Device device);

  /// The number of frames for `samples` samples, possibly 0.
  static int64_t frames(int64_t samples);

  /// From fp32 [samples], enough for a frame, to [frames, kWidth].
  at::Tensor operator()(const at::Tensor& waveform) const;

 private:
  at::Tensor window_;
  at::Tensor filters_;  ///< [frequencies, bands]
  at::Tensor cosines_;  ///< [bands, cepstra]
};

}  // namespace fairtrain::units
