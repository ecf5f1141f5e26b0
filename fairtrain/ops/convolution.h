#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/ops/dense.h"

/// Convolutions over time on packed rows, channels last. Weights have conv1d's layout,
/// [outputs, inputs per group, kernel]. A bias may be undefined.
namespace fairtrain::ops {

/// Maps [rows, inputs] to [rows / stride, outputs], where `stride` divides the rows. Output r reads
/// the rows from r * stride on, and takes those past the end as zero.
at::Tensor strided_convolution(const at::Tensor& x, const at::Tensor& weight,
                               const at::Tensor& bias, int64_t stride);

/// A grouped convolution that keeps each sequence's length. Output t reads that sequence's frames
/// from t - kernel / 2 on, with zeros beyond its ends. `fold` frames are computed as one wide row,
/// which changes only the speed.
at::Tensor centred_convolution(const Packed& x, const at::Tensor& weight, const at::Tensor& bias,
                               int64_t fold);

/// The fold that suits so many frames on the device, and in the precision, of `like`.
int64_t best_fold(int64_t frames, const at::Tensor& like);

/// The windows of packed waveforms that the first convolution reads.
struct Windows {
  /// fp32 [blocks, windows per block, width]. A window is its samples, then a one that meets the
  /// bias, then zeros. It is all zero if it runs past the end of its utterance.
  at::Tensor values;
  std::vector<int64_t> blocks;  ///< How many belong to each utterance.
};

/// Cuts the first `audio.lengths[i]` samples of each row into windows. Every utterance starts a new
/// block of `block_samples`, a multiple of `stride`.
Windows cut_windows(const Padded& audio, int64_t kernel, int64_t stride, int64_t block_samples);

/// The first convolution, [windows, outputs], in the weight's precision.
at::Tensor convolve_windows(const Windows& windows, const at::Tensor& weight,
                            const at::Tensor& bias);

/// The same, then a norm of each channel over each utterance's windows, then GELU. The norm is a
/// group norm with a group per channel, which cancels any bias of the convolution. Fused only where
/// no gradient is wanted.
at::Tensor convolve_normalize_gelu(const Windows& windows, const at::Tensor& weight,
                                   const Affine& norm, Kernels kernels);

}  // namespace fairtrain::ops
