#pragma once

#include <ATen/core/Tensor.h>

#include "fairtrain/core/parameters.h"
#include "fairtrain/ops/affine.h"

namespace fairtrain::nn {

/// PyTorch's batch norm over [rows, channels, ...], with its momentum of 0.1.
///
/// The running statistics change once an update. They become what one worker would reach by taking
/// the update's microbatches in order, whichever ranks really took them.
class BatchNorm {
 public:
  BatchNorm(const Scope& scope, int64_t channels);

  /// Normalises a whole microbatch by its own statistics, and reports those. `place` is
  /// Pass::Part::place.
  at::Tensor in_training(const at::Tensor& x, int64_t place) const;

  /// Normalises packed [rows, channels], whose microbatches have these `rows` and `places`. A norm
  /// whose weights are frozen for good keeps its running statistics too.
  at::Tensor over_parts(const at::Tensor& x, const std::vector<int64_t>& rows,
                        const std::vector<int64_t>& places, bool training) const;
  /// Folds the norm's running statistics into the `weight` of a preceding convolution without a
  /// bias.
  ops::Affine folded_into(const at::Tensor& weight) const;

 private:
  at::Tensor gain_;
  at::Tensor shift_;
  Buffer mean_;
  Buffer variance_;
  Buffer batches_;
  bool learns_;
};

}  // namespace fairtrain::nn
