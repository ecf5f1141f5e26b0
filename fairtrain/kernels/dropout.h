#pragma once

#include "fairtrain/kernels/parts.h"

namespace fairtrain::kernels {

/// A dropout mask that is a hash of each element's index, so the backward pass stores none. Every
/// row brings a seed of its own, so its mask does not depend on where in a pass the row lies.
struct Mask {
  const int64_t* row_seeds = nullptr;
  uint64_t salt = 0;       ///< Tells apart the dropouts that share the seeds.
  uint32_t threshold = 0;  ///< The dropout probability, in 65536ths.

  FT_KERNEL_CODE uint64_t seed_of(int64_t row) const {
    return threshold == 0 ? 0 : static_cast<uint64_t>(row_seeds[row]) + salt;
  }

  /// The pack at `column` of a row, with some elements zeroed and the rest scaled to keep the mean.
  FT_KERNEL_CODE Pack apply(Pack pack, uint64_t seed, int column) const {
    if (threshold == 0) return pack;
    const float scale = 65536.0F / static_cast<float>(65536 - threshold);
    uint64_t bits = 0;
    FT_UNROLL
    for (int i = 0; i < kPack; ++i) {
      if (i % 4 == 0) bits = split_mix(seed, (column + i) / 4);
      pack.at[i] *= static_cast<uint32_t>(bits & 0xffff) >= threshold ? scale : 0;
      bits >>= 16;
    }
    return pack;
  }

  /// The `index`-th number of the SplitMix64 generator.
  FT_KERNEL_CODE static uint64_t split_mix(uint64_t seed, int64_t index) {
    uint64_t bits = seed + static_cast<uint64_t>(index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
};

/// y = residual + dropout(x), on [rows, width]. With a null `residual` it is its own backward pass.
template <class T>
struct AddDropped : TeamShape {
  const T* x;
  const T* residual;
  T* y;
  int64_t rows;
  int width;
  Mask mask;

  int64_t blocks() const { return rows; }

  template <class Team>
  FT_KERNEL_CODE void operator()(Team& team, int64_t row) const {
    const uint64_t seed = mask.seed_of(row);
    for (int column = team.rank() * kPack; column < width; column += team.size() * kPack) {
      const int64_t offset = row * width + column;
      const Pack before = load(residual, offset);
      Pack pack = mask.apply(load(x, offset), seed, column);
      for (int i = 0; i < kPack; ++i) pack.at[i] += before.at[i];
      store(y, offset, pack);
    }
  }
};

}  // namespace fairtrain::kernels
