#pragma once

#include <ATen/core/Tensor.h>

namespace fairtrain::zipformer {

/// Each function returns its input's values unchanged, and alters the gradient that comes back.
/// Channels are the last dimension, and statistics are over all the others.

struct BalancerLimits {
  double min_positive;  ///< The share of a channel's values that are above zero.
  double max_positive;
  double min_abs;  ///< Their mean magnitude.
  double max_abs;
};

/// Steers each channel that lies outside the limits towards them.
at::Tensor balanced(const at::Tensor& x, const BalancerLimits& limits);

/// Steers each of `groups` groups of channels towards being uncorrelated, if they are at least
/// `limit` times less so than white noise. The change has `scale` times the gradient's norm.
at::Tensor whitened(const at::Tensor& x, int64_t groups, double limit, double scale);

/// Turns around any gradient that would take a weight further outside the range.
at::Tensor kept_within(const at::Tensor& weight, double lowest, double highest);

/// Pushes attention scores that exceed 25 in magnitude back.
at::Tensor with_score_penalty(const at::Tensor& scores);

at::Tensor with_gradient_times(const at::Tensor& x, double factor);

}  // namespace fairtrain::zipformer
