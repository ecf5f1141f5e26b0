#pragma once

#include "fairtrain/kernels/dropout.h"
#include "fairtrain/kernels/layer_norm.h"

namespace fairtrain::kernels {

/// The widest rows that the two kernels below serve. A row lives in registers, so each has a second
/// form for the rows of the largest models.
inline constexpr int kWidestUsualNorm = 1024;
inline constexpr int kWidestNorm = 2048;

/// sum = residual + dropout(x + bias), and y = norm(sum). `bias` may be null.
template <class T, int kWidest = kWidestUsualNorm>
struct ResidualNorm : TeamShape {
  static constexpr int kThreads = kWarp;

  const T* x;
  const T* bias;
  const T* residual;
  T* sum;
  T* y;
  Moments* moments;  ///< [rows]
  Norm<T> norm;
  int64_t rows;
  Mask mask;

  int64_t blocks() const { return rows; }

  template <class Team>
  FT_KERNEL_CODE void operator()(Team& team, int64_t block) const {
    const int64_t start = block * norm.width;
    const uint64_t seed = mask.seed_of(block);
    const HeldRow<T, Team, kWidest> input(team, x + start, norm.width);
    HeldRow<T, Team, kWidest> row(team, residual + start, norm.width);
    row.for_each([&](int turn, int column) {
      const Pack added = load(bias, column), before = widen(row.packs[turn]);
      Pack pack = widen(input.packs[turn]);
      for (int i = 0; i < kPack; ++i) pack.at[i] += added.at[i];
      pack = mask.apply(pack, seed, column);
      for (int i = 0; i < kPack; ++i) pack.at[i] += before.at[i];
      row.packs[turn] = narrow<T>(pack);
    });
    const Moments of_row = row.moments(norm.epsilon);
    if (team.rank() == 0) moments[block] = of_row;
    row.for_each([&](int turn, int column) {
      store(y, start + column, norm.apply(widen(row.packs[turn]), column, of_row));
      put(sum, start + column, row.packs[turn]);
    });
  }
};

/// The gradients of ResidualNorm. A block takes a band of kBlockRows rows.
template <class T, int kWidest = kWidestUsualNorm>
struct ResidualNormBackward : TeamShape {
  /// Rows whose loads are in flight together, and whose sums take one exchange.
  static constexpr int kTogether = kWidest > kWidestUsualNorm ? 2 : 4;

  const T* sum;
  const Moments* moments;
  const T* gain;
  const T* dy;
  const T* dsum;  ///< Null stands for zeros.
  T* dresidual;
  T* dx;            ///< Null if nothing is dropped, when it equals dresidual.
  float* partials;  ///< [bands, 3, width]: partial gradients of the bias, the gain and the shift.
  int64_t rows;
  int width;
  Mask mask;

  int64_t blocks() const { return divide_up(rows, kBlockRows); }

  template <class Team>
  FT_KERNEL_CODE void operator()(Team& team, int64_t block) const {
    using Row = HeldRow<T, Team, kWidest>;
    const Row scale(team, gain, width);
    Pack dbias[Row::kTurns] = {}, dgain[Row::kTurns] = {}, dshift[Row::kTurns] = {};
    const int64_t end = block * kBlockRows + share_of(block, kBlockRows, rows);
    for (int64_t first = block * kBlockRows; first < end; first += kTogether) {
      Stored<T> inputs[kTogether][Row::kTurns], incoming[kTogether][Row::kTurns];
      Stored<T> passing[kTogether][Row::kTurns];
      Moments of_rows[kTogether];
      uint64_t seeds[kTogether];
      FT_UNROLL
      for (int row = 0; row < kTogether; ++row) {
        const int64_t read = first + row < end ? first + row : first;
        of_rows[row] = moments[read];
        seeds[row] = mask.seed_of(read);
        scale.for_each([&](int turn, int column) {
          inputs[row][turn] = fetch(sum, read * width + column);
          incoming[row][turn] = fetch(dy, read * width + column);
          if (dsum != nullptr) passing[row][turn] = fetch(dsum, read * width + column);
        });
      }

      // A row's gradient, less its projections on a constant and on the normalised row, is the
      // gradient of the norm's input.
      float projections[2 * kTogether] = {};
      FT_UNROLL
      for (int row = 0; row < kTogether; ++row) {
        scale.for_each([&](int turn, int /*column*/) {
          const Pack unit = normalize(inputs[row][turn], of_rows[row]);
          const Pack gradient = widen(incoming[row][turn]), factors = widen(scale.packs[turn]);
          for (int i = 0; i < kPack; ++i) {
            projections[int64_t{2} * row] += gradient.at[i] * factors.at[i];
            projections[2 * row + 1] += gradient.at[i] * factors.at[i] * unit.at[i];
          }
        });
      }
      team.sum_each(projections);

      FT_UNROLL
      for (int row = 0; row < kTogether; ++row) {
        if (first + row >= end) break;
        const float share = 1.0F / static_cast<float>(width);
        const float on_constant = projections[int64_t{2} * row] * share;
        const float on_row = projections[2 * row + 1] * share;
        scale.for_each([&](int turn, int column) {
          const int64_t offset = (first + row) * width + column;
          const Pack unit = normalize(inputs[row][turn], of_rows[row]);
          const Pack gradient = widen(incoming[row][turn]), factors = widen(scale.packs[turn]);
          Pack whole = dsum == nullptr ? Pack{} : widen(passing[row][turn]);
          for (int i = 0; i < kPack; ++i) {
            whole.at[i] += of_rows[row].inverse_deviation *
                           (gradient.at[i] * factors.at[i] - on_constant - unit.at[i] * on_row);
            dgain[turn].at[i] += gradient.at[i] * unit.at[i];
            dshift[turn].at[i] += gradient.at[i];
          }
          const Pack dropped = mask.apply(whole, seeds[row], column);
          for (int i = 0; i < kPack; ++i) dbias[turn].at[i] += dropped.at[i];
          store(dresidual, offset, whole);
          if (dx != nullptr) store(dx, offset, dropped);
        });
      }
    }
    scale.for_each([&](int turn, int column) {
      store(partials, (block * 3) * width + column, dbias[turn]);
      store(partials, (block * 3 + 1) * width + column, dgain[turn]);
      store(partials, (block * 3 + 2) * width + column, dshift[turn]);
    });
  }
};

template <class T>
using WideResidualNorm = ResidualNorm<T, kWidestNorm>;
template <class T>
using WideResidualNormBackward = ResidualNormBackward<T, kWidestNorm>;

}  // namespace fairtrain::kernels
