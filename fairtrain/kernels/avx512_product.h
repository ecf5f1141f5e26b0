#pragma once

#include "fairtrain/kernels/host_matrix.h"

namespace fairtrain::kernels {

/// c = a b, or with `adds` c += a b, on the calling thread. Call it only on a processor with
/// AVX-512. `a` and `b` may be transposed, and `c` may not.
void multiply_with_avx512(const Matrix& a, const Matrix& b, const Matrix& c, int64_t rows,
                          int64_t columns, int64_t depth, bool adds);

}  // namespace fairtrain::kernels
