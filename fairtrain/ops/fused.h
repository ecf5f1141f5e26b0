#pragma once

#include "fairtrain/core/batch.h"
#include "fairtrain/ops/dense.h"

/// Our kernels as functions of tensors, with their gradients. Each one's reference, and the choice
/// between the two, is in the op that calls it.
namespace fairtrain::ops::fused {

/// Whether they are asked for, and can serve rows as wide as the vector `row`.
bool applies(Kernels kernels, const at::Tensor& row, const Dropout& dropout = {});

bool wants_gradient(at::TensorList tensors);

at::Tensor bias_gelu(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout);

NormedSum residual_norm(const at::Tensor& x, const at::Tensor& bias, const Dropout& dropout,
                        const at::Tensor& residual, const Affine& norm);

/// In place, with no gradient.
at::Tensor norm_gelu(const at::Tensor& x, const Affine& norm);

/// gelu(windows[block] x weights[owners[block]]) over the first `taps` columns, with no gradient.
at::Tensor window_gelu(const at::Tensor& windows, const at::Tensor& weights,
                       const at::Tensor& owners, int64_t taps, at::ScalarType dtype);

/// The summed loss of fp32 log probabilities. Unlike LibTorch's, it never waits for the device.
at::Tensor ctc_loss(const Packed& log_probabilities, const Padded& targets, bool zero_infinity);

}  // namespace fairtrain::ops::fused
