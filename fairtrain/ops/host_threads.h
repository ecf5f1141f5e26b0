#pragma once

#include <cstdint>

#include <ATen/TensorIterator.h>
#include <ATen/ops/arange.h>

namespace fairtrain::ops {

/// Calls `visit` with each number below `count`, in equal shares on LibTorch's threads.
template <class Visit>
void share_among_threads(int64_t count, const Visit& visit) {
  const at::Tensor numbers = at::arange(count, at::kLong);
  at::TensorIteratorConfig().add_const_input(numbers).build().for_each(
      [&](char** data, const int64_t* /*strides*/, int64_t size) {
        const int64_t first = *reinterpret_cast<const int64_t*>(data[0]);
        for (int64_t number = first; number < first + size; ++number) visit(number);
      },
      /*grain_size=*/1);
}

}  // namespace fairtrain::ops
