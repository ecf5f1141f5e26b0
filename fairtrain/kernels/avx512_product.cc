// This whole file is compiled for AVX-512. The linker must not give any of its template instances
// to other files, so Eigen has another name here, and nothing else with inline code is used.

#include "fairtrain/kernels/avx512_product.h"

#define Eigen EigenWithAvx512  // NOLINT(readability-identifier-naming)
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>

#include "fairtrain/kernels/host_tiles.h"

namespace fairtrain::kernels {
namespace {

template <int Order>
using Dense = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Order>;
template <int Order>
using View = Eigen::Map<Dense<Order>, Eigen::Unaligned, Eigen::OuterStride<>>;

/// Calls `use` with the matrix as Eigen sees it.
template <class Use>
void with_view(const Matrix& matrix, int64_t rows, int64_t columns, const Use& use) {
  if (matrix.step == 1)
    return use(View<Eigen::RowMajor>(matrix.data, rows, columns, matrix.stride));
  use(View<Eigen::ColMajor>(matrix.data, rows, columns, matrix.step));
}

/// Eigen first rearranges both matrices, which for a few rows and a layer's weights takes longer
/// than the product. This rearranges only the rows, and reads the weights once, where they lie.
[[gnu::flatten]] void multiply_few_rows(const Matrix& a, const Matrix& b, View<Eigen::RowMajor> c,
                                        int64_t depth, bool adds) {
  constexpr int64_t kColumnsAtOnce = 32;
  const int64_t rows = c.rows(), padded = (rows + 15) / 16 * 16;
  Dense<Eigen::RowMajor> across = Dense<Eigen::RowMajor>::Zero(depth, padded),
                         sums(kColumnsAtOnce, padded);
  with_view(a, rows, depth, [&](const auto& left) { across.leftCols(rows) = left.transpose(); });
  if (!adds) c.setZero();
  for (int64_t first = 0; first < c.cols(); first += kColumnsAtOnce) {
    const int64_t count = c.cols() - first < kColumnsAtOnce ? c.cols() - first : kColumnsAtOnce;
    multiply<Floats16>({b.data + first * b.step, b.step}, {across.data(), padded},
                       {sums.data(), padded}, count, padded, depth);
    c.middleCols(first, count) += sums.topLeftCorner(count, rows).transpose();
  }
}

}  // namespace

void multiply_with_avx512(const Matrix& a, const Matrix& b, const Matrix& c, int64_t rows,
                          int64_t columns, int64_t depth, bool adds) {
  constexpr int64_t kFewRows = 96;
  const int64_t streamed = rows <= kFewRows && b.stride == 1 ? columns / 4 * 4 : 0;
  if (streamed > 0) multiply_few_rows(a, b, {c.data, rows, streamed, c.stride}, depth, adds);
  if (streamed == columns) return;
  View<Eigen::RowMajor> rest(c.data + streamed, rows, columns - streamed, c.stride);
  if (!adds) rest.setZero();
  with_view(a, rows, depth, [&](const auto& left) {
    with_view({b.data + streamed * b.step, b.stride, b.step}, depth, rest.cols(),
              [&](const auto& right) { rest.noalias() += left * right; });
  });
}

}  // namespace fairtrain::kernels
