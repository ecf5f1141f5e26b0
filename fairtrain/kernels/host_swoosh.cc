#include "fairtrain/kernels/host_swoosh.h"

#include <cmath>

#include "fairtrain/kernels/host_vectors.h"

namespace fairtrain::kernels {
namespace {

/// log(1 + x) for x from 0 to 1, by the series of atanh.
float log_one_plus(float x) {
  const float z = x / (2 + x);
  float series = 2.0F / 13;
  for (const float term : {2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F})
    series = series * z * z + term;
  return series * z;
}

void activate(const float* __restrict x, float* __restrict y, int64_t count, SwooshCurve curve) {
  for (int64_t i = 0; i < count; ++i) {
    const float shifted = x[i] - curve.shift;
    y[i] = (shifted > 0 ? shifted : 0) + log_one_plus(exp_of_negative(-std::abs(shifted))) -
           SwooshCurve::kLeak * x[i] - curve.offset;
  }
}

void differentiate(const float* __restrict x, const float* __restrict dy, float* __restrict dx,
                   int64_t count, SwooshCurve curve) {
  for (int64_t i = 0; i < count; ++i) {
    const float shifted = x[i] - curve.shift, small = exp_of_negative(-std::abs(shifted));
    dx[i] = dy[i] * ((shifted < 0 ? small : 1) / (1 + small) - SwooshCurve::kLeak);
  }
}

}  // namespace

void swoosh_on_host(const Swoosh<float>& swoosh, int64_t first_row, int64_t rows) {
  with_widest_vectors([&] {
    const int64_t width = swoosh.width, first = first_row * width;
    if (swoosh.dy == nullptr) {
      activate(swoosh.x + first, swoosh.y + first, rows * width, swoosh.curve);
    } else {
      differentiate(swoosh.x + first, swoosh.dy + first, swoosh.y + first, rows * width,
                    swoosh.curve);
    }
    for (int64_t row = first_row; swoosh.factors != nullptr && row < first_row + rows; ++row) {
      const float* __restrict factors = swoosh.factors + row / swoosh.rows_per_factor * width;
      float* __restrict y = swoosh.y + row * width;
      for (int64_t i = 0; i < width; ++i) y[i] *= factors[i];
    }
  });
}

}  // namespace fairtrain::kernels
