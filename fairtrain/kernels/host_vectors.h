#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>

/// For loops on a CPU that the compiler is to vectorise.
namespace fairtrain::kernels {

/// exp(x) for x <= 0, in a form that the compiler vectorises. A negligible result is zero, since
/// products of such numbers would be subnormal, and slow.
inline float exp_of_negative(float x) {
  constexpr float kRounder = 12582912.0F;  // Adding it leaves a whole number in the lowest bits.
  const float shifted = x * 1.44269504F + kRounder, twos = shifted - kRounder;
  const float rest = x - twos * 0.693359375F + twos * 2.12194440e-4F;
  float series = 1.0F / 5040;
  for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F})
    series = series * rest + term;
  const auto power = std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) << 23U) + 0x3f800000U);
  return x < -60 ? 0 : series * power;
}

#ifdef __x86_64__
template <class Work>
[[gnu::flatten, gnu::target("avx2,fma")]] void run_with_avx2(const Work& work) {
  work();
}

template <class Work>
[[gnu::flatten, gnu::target("avx512f,fma")]] void run_with_avx512(const Work& work) {
  work();
}
#endif

/// Calls a copy of `work` that is compiled for this processor's widest vectors.
template <class Work>
void with_widest_vectors(const Work& work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return run_with_avx512(work);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return run_with_avx2(work);
#endif
  work();
}

}  // namespace fairtrain::kernels
