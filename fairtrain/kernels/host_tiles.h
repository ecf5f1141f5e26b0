#pragma once

#include <cstring>

#include "fairtrain/kernels/host_matrix.h"

namespace fairtrain::kernels {

/// Products of matrices that need no rearranging first, in vectors of the caller's choice. They
/// must be inlined into a function that is compiled for those vectors.

using Floats4 = float __attribute__((vector_size(16)));
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

/// `Rows` rows and `Vectors` vectors of a product, summed in registers.
template <class Vector, int Vectors, int Rows = 4>
void multiply_tile(const Matrix& a, const Matrix& b, const Matrix& c, int64_t depth, bool adds) {
  constexpr int kWidth = sizeof(Vector) / sizeof(float);
  Vector sums[Rows][Vectors] = {};

#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k) {
    Vector right[Vectors];
    for (int64_t j = 0; j < Vectors; ++j)
      std::memcpy(&right[j], b.row(k) + j * kWidth, sizeof(Vector));
    for (int64_t i = 0; i < Rows; ++i) {
      const float left = a.row(i)[k * a.step];
      for (int64_t j = 0; j < Vectors; ++j) sums[i][j] += left * right[j];
    }
  }
  for (int64_t i = 0; i < Rows; ++i) {
    for (int64_t j = 0; j < Vectors; ++j) {
      Vector total = {};
      if (adds) std::memcpy(&total, c.row(i) + j * kWidth, sizeof total);
      total += sums[i][j];
      std::memcpy(c.row(i) + j * kWidth, &total, sizeof total);
    }
  }
}

/// c = a b, or with `adds` c += a b. Only `a` may be transposed. There must be room for whole
/// tiles: rows up to a multiple of 4, and columns up to a multiple of the vector's width.
template <class Vector>
void multiply(const Matrix& a, const Matrix& b, const Matrix& c, int64_t rows, int64_t columns,
              int64_t depth, bool adds = false) {
  constexpr int64_t kWidth = sizeof(Vector) / sizeof(float);
  for (int64_t j = 0; j < columns; j += 2 * kWidth) {
    for (int64_t i = 0; i < rows; i += 4) {
      const Matrix left{a.row(i), a.stride, a.step}, right{b.data + j, b.stride},
          tile{c.row(i) + j, c.stride};
      if (j + kWidth < columns) {
        multiply_tile<Vector, 2>(left, right, tile, depth, adds);
      } else {
        multiply_tile<Vector, 1>(left, right, tile, depth, adds);
      }
    }
  }
}

}  // namespace fairtrain::kernels
