#pragma once

#include "fairtrain/kernels/parts.h"

namespace fairtrain::kernels {

/// The standard normal distribution at one point.
struct Normal {
  float density;
  float cdf;
};

/// Abramowitz and Stegun's formula 26.2.17, within 7.5e-8. It takes fewer instructions than erff,
/// and gives the density too.
FT_KERNEL_CODE Normal normal_at(float x) {
  const float density = quick_exp2(-0.72134752F * x * x - 1.32574806F);
  const float t = quick_inverse(1 + 0.2316419F * fabsf(x));
  const float tail =
      density * t *
      (0.319381530F +
       t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F))));
  return {density, x < 0 ? tail : 1 - tail};
}

FT_KERNEL_CODE float gelu(float x) { return x * normal_at(x).cdf; }

FT_KERNEL_CODE float gelu_slope(float x) {
  const Normal normal = normal_at(x);
  return normal.cdf + x * normal.density;
}

}  // namespace fairtrain::kernels
