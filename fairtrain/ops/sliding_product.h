#pragma once

#include <ATen/core/Tensor.h>

namespace fairtrain::ops {

/// A convolution as a few plain matrix products, with nothing unfolded and nothing planned per
/// shape.
///
/// `x` is [rows, width] and `weight` is [window, outputs]; both may have one leading batch
/// dimension. Row r of the result, [rows, outputs], is the product of `weight` with the `window`
/// elements of x that start at row r, running on into the next rows. Elements past the end count as
/// zero.
at::Tensor sliding_product(const at::Tensor& x, const at::Tensor& weight);

}  // namespace fairtrain::ops
