#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include "fairtrain/core/derived_weights.h"
#include "fairtrain/core/kernels.h"

namespace fairtrain::ops {

/// A convolution with no bias, from [rows, inputs] to [rows / stride, outputs], where `stride`
/// divides the rows. Output r reads the rows from r * stride on, and takes those past the end as
/// zero. `weight` has conv1d's layout, [outputs, inputs, kernel]. The tuned form writes its output
/// once; see sliding_product().
at::Tensor strided_convolution(const at::Tensor& x, const at::Tensor& weight, int64_t stride,
                               Kernels kernels, const DerivedWeights& derived = {});

/// The two forms differ only where windows overlap.
inline bool can_fuse_strided_convolution(int64_t kernel, int64_t stride) { return kernel > stride; }

}  // namespace fairtrain::ops
