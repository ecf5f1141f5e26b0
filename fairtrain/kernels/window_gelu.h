#pragma once

#include "fairtrain/kernels/parts.h"

namespace fairtrain::kernels {

/// The first convolution with its norm and GELU, which writes the model's largest tensor once:
/// y[block] = gelu(windows[block] x weights[owners[block]]). The norm is already in the weights.
template <class T>
struct WindowGelu {
  const float* windows;   ///< [count, per_block, width]
  const float* weights;   ///< [utterances, width, channels]
  const int64_t* owners;  ///< [count]
  T* y;                   ///< [count, per_block, channels]
  int64_t count;
  int per_block;
  int width;
  int taps;  ///< The columns of a window that are not padding.
  int channels;

  /// A thread takes this many windows at once, so that it loads each weight once for all.
  static constexpr int kTile = 8;

  int64_t blocks() const { return count; }

  template <class Team>
  FT_KERNEL_CODE void operator()(Team& team, int64_t block) const {
    const float* weight = weights + owners[block] * width * channels;
    const int packs = channels / kPack, tiles = static_cast<int>(divide_up(per_block, kTile));
    for (int job = team.rank(); job < tiles * packs; job += team.size()) {
      const int column = job % packs * kPack, own_rows = share_of(job / packs, kTile, per_block);
      const int64_t first = block * per_block + int64_t{job / packs} * kTile;
      Pack totals[kTile] = {};
      for (int tap = 0; tap < taps; ++tap) {
        const Pack factors = load(weight, int64_t{tap} * channels + column);
        for (int row = 0; row < kTile; ++row) {
          const float sample = row < own_rows ? windows[(first + row) * width + tap] : 0;
          for (int i = 0; i < kPack; ++i) totals[row].at[i] += sample * factors.at[i];
        }
      }
      for (int row = 0; row < kTile; ++row) {
        for (float& value : totals[row].at) value = gelu(value);
        if (row < own_rows) store(y, (first + row) * channels + column, totals[row]);
      }
    }
  }
};

}  // namespace fairtrain::kernels
