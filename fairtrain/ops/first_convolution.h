#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/core/derived_weights.h"
#include "fairtrain/core/kernels.h"
#include "fairtrain/ops/affine.h"

/// The convolution that reads the waveform. Its weight has conv1d's layout, [channels, 1, kernel].
namespace fairtrain::ops {

/// The windows of packed waveforms that the first convolution reads.
struct Windows {
  /// fp32 [blocks, windows per block, width]. A window is its samples, then a 1 that multiplies the
  /// bias, then zeros. It is all zero if it runs past the end of its utterance.
  at::Tensor values;
  std::vector<int64_t> blocks;  ///< How many blocks belong to each utterance.
};

/// Cuts the first `audio.lengths[i]` samples of each row into windows. Every utterance starts a new
/// block of `block_samples`, a multiple of `stride`.
Windows cut_windows(const Padded& audio, int64_t kernel, int64_t stride, int64_t block_samples);

/// The convolution alone, [windows, channels], in the weight's precision. The bias may be
/// undefined.
at::Tensor convolve_windows(const Windows& windows, const Affine& weights,
                            const DerivedWeights& derived = {});

/// The convolution, then a norm of each channel over each utterance's windows, then GELU. The norm
/// is a group norm with a group per channel, which cancels any bias of the convolution. The tuned
/// form writes its output, the model's largest tensor, once, and keeps nothing of that size.
at::Tensor convolve_normalize_gelu(const Windows& windows, const at::Tensor& weight,
                                   const Affine& norm, Kernels kernels,
                                   const DerivedWeights& derived = {});

bool can_fuse_first_convolution(int64_t channels);

namespace fused {
/// gelu(windows[block] x weights[owners[block]]) over the first `taps` columns, as `dtype`.
/// `weights` is fp32 [utterances, width, channels], and `owns` [utterances, blocks], with a one
/// where the block is the utterance's.
at::Tensor window_gelu(const at::Tensor& windows, const at::Tensor& weights,
                       const at::Tensor& owners, const at::Tensor& owns, int64_t taps,
                       at::ScalarType dtype);
}  // namespace fused

}  // namespace fairtrain::ops
