#pragma once

#include <cstdint>

#include "fairtrain/kernels/dropout.h"

namespace fairtrain::kernels {

/// One head's rows of one sequence, in fp32 on the host.
struct HeadRows {
  float* data = nullptr;
  int64_t stride = 0;  ///< From one row to the next.
};

/// The attention of one head over one sequence, on a CPU.
struct HostAttention {
  HeadRows queries;
  HeadRows keys;
  HeadRows values;
  int64_t query_rows;
  int64_t key_rows;
  int64_t width;
  bool causal;
  Mask mask;  ///< Drops attention weights. It has a seed for each query.

  /// The forward pass writes this. The backward pass reads the output's gradient from it.
  HeadRows output;
  /// The backward pass writes these. They are null in the forward pass.
  HeadRows query_gradients;
  HeadRows key_gradients;
  HeadRows value_gradients;
};

/// Runs on the calling thread. The weights are computed for a few queries at a time, and again in
/// the backward pass, so they stay in the cache and none is kept.
/// It uses the processor's widest vectors that have at most `most_lanes` numbers.
void attend_head(const HostAttention& head, int most_lanes = 16);

}  // namespace fairtrain::kernels
