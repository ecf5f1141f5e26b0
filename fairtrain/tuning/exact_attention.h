#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <ATen/core/Tensor.h>

namespace fairtrain::tuning {

/// ops::attention() by its definition, in the precision of `kvq`, and with the dropout masks of
/// `attend`. A library does not show its masks, so they are read off its outputs: `attend` is
/// called on other inputs of the same shape, and must draw the same masks each time. Throws if the
/// masks do not suit the probability `dropout`.
at::Tensor exact_attention(const at::Tensor& kvq, const std::vector<int64_t>& lengths,
                           double dropout,
                           const std::function<at::Tensor(const at::Tensor& kvq)>& attend);

}  // namespace fairtrain::tuning
