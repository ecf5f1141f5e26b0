#include "fairtrain/kernels/avx2_product.h"

#include <algorithm>
#include <memory>

#include "fairtrain/kernels/host_tiles.h"
#include "fairtrain/kernels/host_vectors.h"

namespace fairtrain::kernels {
namespace {

/// A tile's sums fill 12 of the 16 vector registers.
constexpr int64_t kTileRows = 6, kTileColumns = 16;
/// A square block of `b` takes half of a Zen core's second-level cache.
constexpr int64_t kBlock = 256;

/// Copies of the operands, in the order in which a tile reads them.
struct alignas(64) Packs {
  float right[kBlock * kBlock];  ///< Strips of kTileColumns, one after another.
  float left[kTileRows * kBlock];
  float edge[kTileRows * kTileColumns];  ///< Stands in for a tile that overhangs the result.
};

/// The last strip is filled up with zeros.
void pack_strips(const Matrix& b, int64_t depth, int64_t columns, float* strips) {
  for (int64_t first = 0; first < columns; first += kTileColumns) {
    const int64_t width = std::min(kTileColumns, columns - first);
    float* strip = strips + first * depth;
    if (width < kTileColumns) std::fill_n(strip, depth * kTileColumns, 0.0F);
    for (int64_t k = 0; k < depth; ++k) {
      const float* from = b.row(k) + first * b.step;
      if (b.step == 1 && width == kTileColumns) {
        std::memcpy(strip + k * kTileColumns, from, kTileColumns * sizeof(float));
      } else {
        for (int64_t j = 0; j < width; ++j) strip[k * kTileColumns + j] = from[j * b.step];
      }
    }
  }
}

void copy_corner(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; ++i) std::copy_n(from.row(i), columns, to.row(i));
}

/// Multiplies all rows of `a` with the block of `b` that `packs` holds.
void multiply_block(const Matrix& a, Packs& packs, const Matrix& c, int64_t rows, int64_t columns,
                    int64_t depth, bool adds) {
  const Matrix left{packs.left, kBlock}, edge{packs.edge, kTileColumns};
  for (int64_t i = 0; i < rows; i += kTileRows) {
    const int64_t height = std::min(kTileRows, rows - i);
    copy_corner({a.row(i), a.stride}, left, height, depth);
    for (int64_t j = 0; j < columns; j += kTileColumns) {
      // Memory delivers this tile of the result, and one of the next rows of `a`, during the sums.
      for (int64_t row = 0; row < height; ++row) {
        __builtin_prefetch(c.row(i + row) + j);
        __builtin_prefetch(c.row(i + row) + j + kTileColumns - 1);
      }
      if (const int64_t ahead = j / kTileColumns;
          ahead < kTileRows && i + kTileRows + ahead < rows) {
        for (int64_t k = 0; k < depth; k += 16)
          __builtin_prefetch(a.row(i + kTileRows + ahead) + k, 0, 2);
      }
      const int64_t width = std::min(kTileColumns, columns - j);
      const bool whole = height == kTileRows && width == kTileColumns;
      const Matrix tile{c.row(i) + j, c.stride};
      if (!whole && adds) copy_corner(tile, edge, height, width);
      multiply_tile<Floats8, 2, kTileRows>(left, {packs.right + j * depth, kTileColumns},
                                           whole ? tile : edge, depth, adds);
      if (!whole) copy_corner(edge, tile, height, width);
    }
  }
}

}  // namespace

void multiply_with_avx2(const Matrix& a, const Matrix& b, const Matrix& c, int64_t rows,
                        int64_t columns, int64_t depth, bool adds) {
  static thread_local const auto packs = std::make_unique<Packs>();
  with_widest_vectors([&] {
    for (int64_t j = 0; j < columns; j += kBlock) {
      for (int64_t k = 0; k < depth; k += kBlock) {
        const int64_t width = std::min(kBlock, columns - j), count = std::min(kBlock, depth - k);
        pack_strips({b.row(k) + j * b.step, b.stride, b.step}, count, width, packs->right);
        multiply_block({a.data + k, a.stride}, *packs, {c.data + j, c.stride}, rows, width, count,
                       adds || k > 0);
      }
    }
  });
}

}  // namespace fairtrain::kernels
