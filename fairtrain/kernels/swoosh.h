#pragma once

#include "fairtrain/kernels/parts.h"

namespace fairtrain::kernels {

/// softplus(x - shift) - kLeak x - offset.
struct SwooshCurve {
  static constexpr float kLeak = 0.08F;

  float shift;
  float offset;
};

/// y = swoosh(x) times a factor, on [rows, width]. With `dy` it is the backward pass instead, and
/// writes the gradient of `x` to `y`.
template <class T>
struct Swoosh : TeamShape {
  const T* x;
  const T* dy;       ///< May be null.
  const T* factors;  ///< [rows / rows_per_factor, width], or null.
  T* y;
  int64_t rows;
  int width;
  int rows_per_factor;
  SwooshCurve curve;

  int64_t blocks() const { return divide_up(rows * width, int64_t{kThreads} * kPack); }

  template <class Team>
  FT_KERNEL_CODE void operator()(Team& team, int64_t block) const {
    for (int place = team.rank(); place < kThreads; place += team.size()) {
      const int64_t offset = (block * kThreads + place) * kPack;
      if (offset >= rows * width) break;
      const Pack incoming = load(dy, offset);
      Pack pack = load(x, offset);
      for (int i = 0; i < kPack; ++i) {
        const float shifted = pack.at[i] - curve.shift, small = quick_exp(-fabsf(shifted));
        pack.at[i] = dy != nullptr
                         ? incoming.at[i] * ((shifted < 0 ? small : 1) * quick_inverse(1 + small) -
                                             SwooshCurve::kLeak)
                         : fmaxf(shifted, 0) + quick_log(1 + small) -
                               SwooshCurve::kLeak * pack.at[i] - curve.offset;
      }
      if (factors != nullptr) {
        const int64_t row = offset / width;
        const Pack scale = load(factors, row / rows_per_factor * width + (offset - row * width));
        for (int i = 0; i < kPack; ++i) pack.at[i] *= scale.at[i];
      }
      store(y, offset, pack);
    }
  }
};

}  // namespace fairtrain::kernels
