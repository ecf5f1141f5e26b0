#pragma once

#include <cstdint>

namespace fairtrain::kernels {

/// A convolution of each channel by itself, in fp32 on a CPU. Inputs and outputs are [utterances,
/// frames, bins, channels], and taps are [frame taps, bin taps, channels]. A row is one output
/// frame of one utterance. Each function runs on the calling thread.
struct HostDepthwise {
  int64_t input_frames;
  int64_t output_frames;
  int64_t bins;
  int64_t channels;
  int64_t frame_taps;
  int64_t bin_taps;
  int64_t zeros_before;  ///< Frames. The bins are padded alike on both sides.

  /// Adds the convolution of `x` to some rows of `y`.
  void convolve(const float* x, const float* taps, float* y, int64_t first_row, int64_t rows) const;
  /// Adds what some rows of `dy` give to the gradient of the taps.
  void add_tap_gradients(const float* x, const float* dy, float* dtaps, int64_t first_row,
                         int64_t rows) const;
};

}  // namespace fairtrain::kernels
