#include "fairtrain/kernels/host_depthwise.h"

#include <algorithm>

#include "fairtrain/kernels/host_vectors.h"

namespace fairtrain::kernels {
namespace {

void add_products(float* __restrict sums, const float* __restrict first,
                  const float* __restrict second, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] += first[i] * second[i];
}

/// Calls `visit(input, tap, output)` with the offsets of each three runs of channels that meet.
template <class Visit>
void for_each_term(const HostDepthwise& shape, int64_t first_row, int64_t rows,
                   const Visit& visit) {
  with_widest_vectors([&] {
    const auto [input_frames, output_frames, bins, channels, frame_taps, bin_taps, zeros_before] =
        shape;
    for (int64_t row = first_row; row < first_row + rows; ++row) {
      const int64_t start = row % output_frames - zeros_before,
                    input_row = row / output_frames * input_frames + start;
      for (int64_t i = std::max<int64_t>(-start, 0); i < std::min(frame_taps, input_frames - start);
           ++i) {
        for (int64_t j = 0; j < bin_taps; ++j) {
          const int64_t shift = j - bin_taps / 2;
          for (int64_t bin = std::max<int64_t>(-shift, 0); bin < std::min(bins, bins - shift);
               ++bin) {
            visit(((input_row + i) * bins + bin + shift) * channels, (i * bin_taps + j) * channels,
                  (row * bins + bin) * channels);
          }
        }
      }
    }
  });
}

}  // namespace

void HostDepthwise::convolve(const float* x, const float* taps, float* y, int64_t first_row,
                             int64_t rows) const {
  for_each_term(*this, first_row, rows,
                [=, count = channels](int64_t input, int64_t tap, int64_t output) {
                  add_products(y + output, x + input, taps + tap, count);
                });
}

void HostDepthwise::add_tap_gradients(const float* x, const float* dy, float* dtaps,
                                      int64_t first_row, int64_t rows) const {
  for_each_term(*this, first_row, rows,
                [=, count = channels](int64_t input, int64_t tap, int64_t output) {
                  add_products(dtaps + tap, x + input, dy + output, count);
                });
}

}  // namespace fairtrain::kernels
