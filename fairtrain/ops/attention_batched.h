#pragma once

#include "fairtrain/ops/attention.h"

namespace fairtrain::ops {

/// The two forms of attention() for AttentionOptions::batched. Both return [query rows, heads *
/// head width].

/// On a CPU: our own kernel, on the packed rows.
at::Tensor attend_packed_on_host(const at::Tensor& queries, const at::Tensor& keys,
                                 const at::Tensor& values, const Boundaries& query_bounds,
                                 const Boundaries& key_bounds, const AttentionOptions& options);

/// On a GPU without flash attention: neighbouring sequences of like length are padded, and go
/// through LibTorch's attention together. Dropout draws from the device's generator.
at::Tensor attend_padded(const at::Tensor& queries, const at::Tensor& keys,
                         const at::Tensor& values, const Boundaries& query_bounds,
                         const Boundaries& key_bounds, bool causal, double dropout);

}  // namespace fairtrain::ops
