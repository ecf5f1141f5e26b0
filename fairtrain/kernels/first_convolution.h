#pragma once

#include "fairtrain/kernels/gelu.h"

namespace fairtrain::kernels {

/// The first convolution with its norm and GELU, which writes the model's largest tensor once:
/// y[block] = gelu(windows[block] x weights[owners[block]]). The norm is already in the weights.
///
/// Given `dy`, it writes the gradient of GELU's input instead. The product is so narrow that
/// computing it again costs less than keeping it.
template <class T>
struct WindowGelu : TeamShape {
  const float* windows;   ///< [count, per_block, width]
  const float* weights;   ///< [utterances, width, channels]
  const int64_t* owners;  ///< [count]
  const T* dy;            ///< Shaped as y; null in the forward pass.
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
      FT_UNROLL
      for (int row = 0; row < kTile; ++row) {
        if (row >= own_rows) break;
        const int64_t offset = (first + row) * channels + column;
        Pack pack = load(dy, offset);
        for (int i = 0; i < kPack; ++i) {
          const float product = totals[row].at[i];
          pack.at[i] = dy == nullptr ? gelu(product) : pack.at[i] * gelu_slope(product);
        }
        store(y, offset, pack);
      }
    }
  }
};

}  // namespace fairtrain::kernels
