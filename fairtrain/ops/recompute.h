#pragma once

#include <functional>
#include <vector>

#include <ATen/core/Tensor.h>

namespace fairtrain::ops {

/// Computes `block(x)` keeping nothing but x, and runs the block again in the backward pass. The
/// block must give the same result both times, and `weights` must list every leaf that it reads.
at::Tensor recomputed(std::function<at::Tensor(const at::Tensor&)> block, const at::Tensor& x,
                      const std::vector<at::Tensor>& weights);

}  // namespace fairtrain::ops
