#pragma once

#include "fairtrain/kernels/gelu.h"
#include "fairtrain/kernels/layer_norm.h"

namespace fairtrain::kernels {

/// The widest rows that these kernels serve.
inline constexpr int kWidestConvolution = 512;

/// A row of x + bias in a team's registers. `bias` may be null.
template <class T, class Team>
FT_KERNEL_CODE HeldRow<T, Team, kWidestConvolution> biased_row(Team& team, const T* x,
                                                               const T* bias, int width) {
  HeldRow<T, Team, kWidestConvolution> row(team, x, width);
  if (bias == nullptr) return row;
  row.for_each([&](int turn, int column) {
    const Pack added = load(bias, column);
    Pack pack = widen(row.packs[turn]);
    for (int i = 0; i < kPack; ++i) pack.at[i] += added.at[i];
    row.packs[turn] = narrow<T>(pack);
  });
  return row;
}

/// y = gelu(norm(x + bias)), on [rows, width]. `y` may be `x`, and `bias` null.
template <class T>
struct NormGelu : TeamShape {
  static constexpr int kThreads = kWarp;

  const T* x;
  const T* bias;
  T* y;
  Moments* moments;  ///< [rows], for the backward pass; null if there is none.
  Norm<T> norm;
  int64_t rows;

  int64_t blocks() const { return rows; }

  template <class Team>
  FT_KERNEL_CODE void operator()(Team& team, int64_t block) const {
    const int64_t start = block * norm.width;
    const auto row = biased_row(team, x + start, bias, norm.width);
    const Moments of_row = row.moments(norm.epsilon);
    if (moments != nullptr && team.rank() == 0) moments[block] = of_row;
    row.for_each([&](int turn, int column) {
      Pack pack = norm.apply(widen(row.packs[turn]), column, of_row);
      for (float& value : pack.at) value = gelu(value);
      store(y, start + column, pack);
    });
  }
};

/// The gradients of NormGelu. It computes the norm's output again, so only `x` need be kept. A
/// block takes a band of rows.
template <class T>
struct NormGeluBackward : TeamShape {
  static constexpr int kThreads = kWarp;

  const T* x;
  const T* bias;
  const Moments* moments;
  const T* dy;
  T* dx;
  float* partials;  ///< [bands, 3, width]: partial gradients of the bias, the gain and the shift.
  Norm<T> norm;
  int64_t rows;
  int band_rows;

  int64_t blocks() const { return divide_up(rows, band_rows); }

  template <class Team>
  FT_KERNEL_CODE void operator()(Team& team, int64_t block) const {
    using Row = HeldRow<T, Team, kWidestConvolution>;
    const int width = norm.width;
    const Row gain(team, norm.gain, width), shift(team, norm.shift, width);
    Pack dbias[Row::kTurns] = {}, dgain[Row::kTurns] = {}, dshift[Row::kTurns] = {};

    const int64_t end = block * band_rows + share_of(block, band_rows, rows);
    for (int64_t row = block * band_rows; row < end; ++row) {
      const Row incoming(team, dy + row * width, width);
      const Moments of_row = moments[row];
      const Row input = biased_row(team, x + row * width, bias, width);

      // The gradient of the normalised row, and its projections on a constant and on that row.
      Pack units[Row::kTurns], dunits[Row::kTurns];
      float projections[2] = {};
      gain.for_each([&](int turn, int /*column*/) {
        const Pack unit = units[turn] = normalize(input.packs[turn], of_row);
        const Pack factors = widen(gain.packs[turn]), added = widen(shift.packs[turn]);
        const Pack gradient = widen(incoming.packs[turn]);
        for (int i = 0; i < kPack; ++i) {
          const float dnormed =
              gradient.at[i] * gelu_slope(unit.at[i] * factors.at[i] + added.at[i]);
          dgain[turn].at[i] += dnormed * unit.at[i];
          dshift[turn].at[i] += dnormed;
          dunits[turn].at[i] = dnormed * factors.at[i];
          projections[0] += dunits[turn].at[i];
          projections[1] += dunits[turn].at[i] * unit.at[i];
        }
      });
      team.sum_each(projections);

      const float share = 1.0F / static_cast<float>(width);
      const float on_constant = projections[0] * share, on_row = projections[1] * share;
      gain.for_each([&](int turn, int column) {
        Pack pack;
        for (int i = 0; i < kPack; ++i) {
          pack.at[i] = of_row.inverse_deviation *
                       (dunits[turn].at[i] - on_constant - units[turn].at[i] * on_row);
          dbias[turn].at[i] += pack.at[i];
        }
        store(dx, row * width + column, pack);
      });
    }
    gain.for_each([&](int turn, int column) {
      store(partials, (block * 3) * width + column, dbias[turn]);
      store(partials, (block * 3 + 1) * width + column, dgain[turn]);
      store(partials, (block * 3 + 2) * width + column, dshift[turn]);
    });
  }
};

}  // namespace fairtrain::kernels
