#include "fairtrain/kernels/host_attention.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <vector>

#include "fairtrain/kernels/host_tiles.h"
#include "fairtrain/kernels/host_vectors.h"

namespace fairtrain::kernels {
namespace {

constexpr int64_t kLanes = 16;  ///< Matrices are padded with zeros to a multiple of this each way.
constexpr int64_t kQueriesAtOnce = 64;

int64_t padded(int64_t size) { return (size + kLanes - 1) / kLanes * kLanes; }

/// Hands out matrices from memory that the thread keeps between calls.
class Scratch {
 public:
  Matrix take(int64_t rows, int64_t columns) {
    static thread_local std::array<std::vector<float>, 10> blocks;
    // Rows that lie a power of two apart would share a few sets of the cache.
    const int64_t stride = padded(columns) + (columns >= 128 ? kLanes : 0);
    std::vector<float>& block = blocks.at(taken_++);
    block.resize(std::max<size_t>(block.size(), padded(rows) * stride + kLanes));
    const auto misaligned = reinterpret_cast<uintptr_t>(block.data()) / sizeof(float) % kLanes;
    return {block.data() + kLanes - misaligned, stride};
  }

 private:
  size_t taken_ = 0;
};

void clear(const Matrix& matrix, int64_t rows) {
  std::fill_n(matrix.data, padded(rows) * matrix.stride, 0.0F);
}

void copy_rows(const Matrix& from, const Matrix& to, int64_t rows, int64_t width,
               float factor = 1) {
  for (int64_t i = 0; i < rows; ++i) {
    const float* __restrict source = from.row(i);
    float* __restrict target = to.row(i);
    if (to.step == 1) {
      for (int64_t j = 0; j < width; ++j) target[j] = source[j] * factor;
    } else {
      for (int64_t j = 0; j < width; ++j) target[j * to.step] = source[j] * factor;
    }
  }
}

Matrix rows_from(const HeadRows& rows, int64_t first) {
  return {rows.data + first * rows.stride, rows.stride};
}

/// Combines `term(j)` over a padded row.
template <class Term, class Combine>
float reduce_row(int64_t columns, float start, const Term& term, const Combine& combine) {
  std::array<float, kLanes> lanes;
  lanes.fill(start);
  for (int64_t j = 0; j < columns; j += kLanes) {
#pragma GCC unroll 1
    for (int64_t lane = 0; lane < kLanes; ++lane)
      lanes[lane] = combine(lanes[lane], term(j + lane));
  }
  for (int64_t lane = 0; lane < 4; ++lane) {
    lanes[lane] =
        combine(combine(lanes[lane], lanes[lane + 4]), combine(lanes[lane + 8], lanes[lane + 12]));
  }
  return combine(combine(lanes[0], lanes[1]), combine(lanes[2], lanes[3]));
}

/// The softmax of the first `visible` scores, in place, and zeros after them.
void softmax_row(float* scores, int64_t visible, int64_t columns) {
  std::fill(scores + visible, scores + columns, -INFINITY);
  const auto score = [&](int64_t j) { return scores[j]; };
  const float most =
      reduce_row(columns, -INFINITY, score, [](float a, float b) { return a > b ? a : b; });
  for (int64_t j = 0; j < columns; ++j) scores[j] = exp_of_negative(scores[j] - most);
  const float factor = 1 / reduce_row(columns, 0, score, std::plus<>());
  for (int64_t j = 0; j < columns; ++j) scores[j] *= factor;
}

void drop_row(float* weights, int64_t columns, const Mask& mask, int64_t query) {
  if (mask.threshold == 0) return;
  const uint64_t seed = Mask::split_mix(mask.seed_of(query), 0);
  const auto low = static_cast<uint32_t>(seed), high = static_cast<uint32_t>(seed >> 32U);
  const uint32_t threshold = mask.threshold;
  const float scale = threshold < 65536 ? 65536.0F / static_cast<float>(65536 - threshold) : 0;
  for (int64_t j = 0; j < columns; ++j) {
    uint32_t bits = low + static_cast<uint32_t>(j) * 0x9e3779b9U;
    bits = (bits ^ (bits >> 16U)) * 0x7feb352dU + high;
    bits = (bits ^ (bits >> 15U)) * 0x846ca68bU;
    weights[j] *= (bits >> 16U) >= threshold ? scale : 0;
  }
}

template <class Vector>
void attend(const HostAttention& head) {
  const int64_t keys = head.key_rows, width = head.width,
                block = std::min(head.query_rows, kQueriesAtOnce);
  const bool backward = head.query_gradients.data != nullptr;
  const float scale = 1 / std::sqrt(static_cast<float>(width));
  Scratch scratch;
  const auto pack = [&](const HeadRows& rows, bool transposed) {
    const Matrix matrix = transposed ? scratch.take(width, keys) : scratch.take(keys, width);
    clear(matrix, transposed ? width : keys);
    if (rows.data != nullptr)
      copy_rows(rows_from(rows, 0), transposed ? matrix.transposed() : matrix, keys, width);
    return matrix;
  };
  const Matrix keys_across = pack(head.keys, true), values = pack(head.values, backward);
  const Matrix queries = scratch.take(block, width), output = scratch.take(block, width);
  const Matrix weights = scratch.take(block, keys);
  const Matrix slopes = backward ? scratch.take(block, keys) : weights;
  const Matrix keys_down = backward ? pack(head.keys, false) : values;
  const Matrix key_sums = backward ? pack({}, false) : values,
               value_sums = backward ? pack({}, false) : values;

  for (int64_t first = 0; first < head.query_rows; first += block) {
    const int64_t rows = std::min(block, head.query_rows - first);
    const int64_t seen = head.causal ? first + rows : keys, columns = padded(seen);
    clear(queries, rows);
    copy_rows(rows_from(head.queries, first), queries, rows, width, scale);
    multiply<Vector>(queries, keys_across, weights, rows, columns, width);
    for (int64_t i = 0; i < rows; ++i)
      softmax_row(weights.row(i), head.causal ? first + i + 1 : keys, columns);
    if (!backward) {
      for (int64_t i = 0; i < rows; ++i) drop_row(weights.row(i), columns, head.mask, first + i);
      multiply<Vector>(weights, values, output, rows, width, seen);
      copy_rows(output, rows_from(head.output, first), rows, width);
      continue;
    }
    clear(output, rows);
    copy_rows(rows_from(head.output, first), output, rows, width);
    multiply<Vector>(output, values, slopes, rows, columns, width);
    for (int64_t i = 0; i < rows; ++i) {
      float* __restrict weight = weights.row(i);
      float* __restrict slope = slopes.row(i);
      drop_row(slope, columns, head.mask, first + i);
      const float mean =
          reduce_row(columns, 0, [&](int64_t j) { return weight[j] * slope[j]; }, std::plus<>());
      for (int64_t j = 0; j < columns; ++j) slope[j] = weight[j] * (slope[j] - mean);
      drop_row(weight, columns, head.mask, first + i);
    }
    multiply<Vector>(weights.transposed(), output, value_sums, seen, width, rows, /*adds=*/true);
    multiply<Vector>(slopes.transposed(), queries, key_sums, seen, width, rows, /*adds=*/true);
    multiply<Vector>(slopes, keys_down, output, rows, width, seen);
    copy_rows(output, rows_from(head.query_gradients, first), rows, width, scale);
  }
  if (!backward) return;
  copy_rows(key_sums, rows_from(head.key_gradients, 0), keys, width);
  copy_rows(value_sums, rows_from(head.value_gradients, 0), keys, width);
}

// Each of these has all of the above compiled into it, for the processors that it names.
[[gnu::flatten]] void attend_anywhere(const HostAttention& head) { attend<Floats4>(head); }
#ifdef __x86_64__
[[gnu::flatten, gnu::target("avx2,fma")]] void attend_with_avx2(const HostAttention& head) {
  attend<Floats8>(head);
}
[[gnu::flatten, gnu::target("avx512f,fma")]] void attend_with_avx512(const HostAttention& head) {
  attend<Floats16>(head);
}
#endif

}  // namespace

void attend_head(const HostAttention& head, [[maybe_unused]] int most_lanes) {
#ifdef __x86_64__
  if (most_lanes >= 16 && __builtin_cpu_supports("avx512f")) return attend_with_avx512(head);
  if (most_lanes >= 8 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return attend_with_avx2(head);
#endif
  attend_anywhere(head);
}

}  // namespace fairtrain::kernels
