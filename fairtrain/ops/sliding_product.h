#pragma once

#include <ATen/core/Tensor.h>

namespace fairtrain::ops {

/// How the forward pass of sliding_product() is cut into products.
enum class Sliding {
  kByTerm,   ///< A product for each row that a window reaches. All but the first add to the output.
  kByPhase,  ///< A product for each set of windows that do not overlap. The output is written once.
};

/// A convolution as a few plain matrix products, with nothing unfolded and nothing planned per
/// shape.
///
/// `x` is [rows, width] and `weight` is [window, outputs]; both may have one leading batch
/// dimension. Row r of the result, [rows, outputs], is the product of `weight` with the `window`
/// elements of x that start at row r, running on into the next rows. Elements past the end count as
/// zero.
at::Tensor sliding_product(const at::Tensor& x, const at::Tensor& weight,
                           Sliding method = Sliding::kByTerm);

}  // namespace fairtrain::ops
