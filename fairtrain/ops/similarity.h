#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/core/batch.h"

/// Cosine similarities, in fp32 whatever the inputs' precision.
namespace fairtrain::ops {

/// Of each row of `x` with each row of `candidates`: [rows of x, rows of candidates].
at::Tensor cosine_similarities(const at::Tensor& x, const at::Tensor& candidates);

/// Of each row of `x` with a few candidates from its own sequence: [rows of x, picks per row].
/// `picks` has that shape, and counts within the sequence. The picked rows are never gathered: a
/// sequence's similarities are one product, and the picks index that.
at::Tensor picked_similarities(const Packed& x, const Packed& candidates, const at::Tensor& picks);

}  // namespace fairtrain::ops
