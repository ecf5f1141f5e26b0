#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/core/batch.h"

/// Cosine similarities, in fp32 whatever the inputs' precision.
namespace fairtrain::ops {

/// The rows of `x` at unit length, so that their products are cosine similarities.
at::Tensor unit_rows(const at::Tensor& x);

/// The similarity of each row of `x` with a few candidates from its own sequence: [rows of x, picks
/// per row]. `picks` has that shape, and counts within the sequence. The picked rows are never
/// gathered: a sequence's similarities are one product, and the picks index that.
at::Tensor picked_similarities(const Packed& x, const Packed& candidates, const at::Tensor& picks);

}  // namespace fairtrain::ops
