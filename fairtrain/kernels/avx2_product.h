#pragma once

#include "fairtrain/kernels/host_matrix.h"

namespace fairtrain::kernels {

/// c = a b, or with `adds` c += a b, on the calling thread. It is tuned for AVX2, and runs on any
/// processor. Only `b` may be transposed. A row of the result does not depend on the other rows,
/// even in its rounding.
void multiply_with_avx2(const Matrix& a, const Matrix& b, const Matrix& c, int64_t rows,
                        int64_t columns, int64_t depth, bool adds);

}  // namespace fairtrain::kernels
