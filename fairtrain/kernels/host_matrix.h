#pragma once

#include <cstdint>

namespace fairtrain::kernels {

/// An fp32 matrix on the host, which does not own its memory.
struct Matrix {
  float* data;
  int64_t stride;
  int64_t step = 1;  ///< From one column to the next.

  float* row(int64_t index) const { return data + index * stride; }
  Matrix transposed() const { return {data, step, stride}; }
};

}  // namespace fairtrain::kernels
