#pragma once

#include <ATen/core/Tensor.h>

#include "fairtrain/base/random.h"

namespace fairtrain::ops {

/// Dropout on a CPU, for any shape. LibTorch draws its mask there on one thread, and keeps it in
/// the tensor's own precision. This hashes each element's place on all threads, and keeps nothing.
at::Tensor host_dropout(const at::Tensor& x, double probability, RandomKey key);

}  // namespace fairtrain::ops
