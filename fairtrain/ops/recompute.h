#pragma once

#include <functional>
#include <vector>

#include <ATen/core/Tensor.h>

namespace fairtrain::ops {

using RecomputedBlock = std::function<at::Tensor(const std::vector<at::Tensor>& inputs)>;

/// Computes `block(inputs)` keeping nothing but the inputs, and runs the block again in the
/// backward pass. The block must give the same result both times, and `weights` must list every
/// trained leaf that it reads.
at::Tensor recomputed(RecomputedBlock block, const std::vector<at::Tensor>& inputs,
                      const std::vector<at::Tensor>& weights);

}  // namespace fairtrain::ops
