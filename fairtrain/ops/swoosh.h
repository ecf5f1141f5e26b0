#pragma once

#include <ATen/core/Tensor.h>

#include "fairtrain/core/kernels.h"
#include "fairtrain/kernels/swoosh.h"

/// Zipformer's activations, on [utterances, ..., width]. `factors` is [utterances, width] and takes
/// no gradient. It multiplies the result, as a dropout does, and may be undefined.
namespace fairtrain::ops {

inline constexpr kernels::SwooshCurve kSwooshL{4, 0.035F};
inline constexpr kernels::SwooshCurve kSwooshR{1, 0.313261687F};

at::Tensor swoosh_reference(const at::Tensor& x, kernels::SwooshCurve curve,
                            const at::Tensor& factors = {});

/// Unless it is tuned, fp32 on a CPU takes a vectorised loop, and all else the reference.
at::Tensor swoosh(const at::Tensor& x, kernels::SwooshCurve curve, Kernels kernels,
                  const at::Tensor& factors = {});

bool can_fuse_swoosh(int64_t width);

namespace fused {

/// Runs the tuned kernel, or with `on_host` the loop for fp32 on a CPU.
at::Tensor swoosh(const at::Tensor& x, kernels::SwooshCurve curve, const at::Tensor& factors,
                  bool on_host);

}  // namespace fused
}  // namespace fairtrain::ops
