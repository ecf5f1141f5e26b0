#pragma once

#include "fairtrain/ops/affine.h"

namespace fairtrain::ops {

/// The zeros before and after the frames.
struct TimePadding {
  int64_t before = 0;
  int64_t after = 0;
};

/// Convolves each channel by itself. `x` is [utterances, frames, channels] with a weight
/// [channels, 1, taps]; or [utterances, frames, bins, channels] with a weight
/// [channels, 1, taps, odd taps], and then the bins are padded to keep their number.
at::Tensor depthwise_convolution(const at::Tensor& x, const Affine& weights, TimePadding padding);

/// The same by LibTorch's convolution. On a CPU its backward pass is slow for such kernels, so fp32
/// there takes our own loops.
at::Tensor depthwise_convolution_reference(const at::Tensor& x, const Affine& weights,
                                           TimePadding padding);

}  // namespace fairtrain::ops
