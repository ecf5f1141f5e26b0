#pragma once

#include <cstdint>

#include "fairtrain/core/batch.h"
#include "fairtrain/core/derived_weights.h"
#include "fairtrain/ops/affine.h"

namespace fairtrain::ops {

/// A grouped convolution on packed rows that keeps each sequence's length. Output t reads that
/// sequence's frames from t - kernel / 2 on, with zeros beyond its ends. The weight has conv1d's
/// layout, [outputs, inputs per group, kernel], and the bias may be undefined. `fold` frames are
/// computed as one wide row, which changes only the speed.
at::Tensor centred_convolution(const Packed& x, const Affine& weights, int64_t fold,
                               const DerivedWeights& derived = {});

/// The best `fold` for this many frames on the device, and in the precision, of `like`.
int64_t best_fold(int64_t frames, const at::Tensor& like);

}  // namespace fairtrain::ops
