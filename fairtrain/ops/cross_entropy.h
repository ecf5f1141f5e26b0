#pragma once

#include <cstdint>

#include "fairtrain/core/runtime.h"
#include "fairtrain/ops/affine.h"

namespace fairtrain::ops {

struct CrossEntropyOptions {
  /// fairseq's label smoothing: this share of the probability is spread over the other symbols.
  double smoothing = 0;
  bool counts_correct = false;
  int64_t rows_at_once = 0;  ///< 0 for as many as suit the device.
};

/// Sums over rows, as fp32 scalars. Losses are in nats.
struct CrossEntropy {
  at::Tensor loss;      ///< The only one with a gradient.
  at::Tensor nll_loss;  ///< The loss without smoothing.
  at::Tensor correct;   ///< How often the target is the likeliest symbol; zero unless asked for.
};

/// An output layer on [rows, width], whose bias may be undefined, and the cross-entropy of its
/// logits with `targets`. The logits exist for only a few rows at a time, and none is kept.
CrossEntropy linear_cross_entropy(const at::Tensor& x, const Affine& output,
                                  const at::Tensor& targets, const CrossEntropyOptions& options);

/// The most memory that linear_cross_entropy() takes in training, with its gradients.
int64_t cross_entropy_bytes(int64_t rows, int64_t width, int64_t symbols, const Runtime& runtime);

}  // namespace fairtrain::ops
