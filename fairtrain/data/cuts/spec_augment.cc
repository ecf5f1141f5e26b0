#include "fairtrain/data/cuts/spec_augment.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "fairtrain/audio/kaldi_filter_bank.h"

namespace fairtrain::data {
namespace {

/// The weight of a frame at `distance`, below 2, in PyTorch's bicubic interpolation.
double cubic_weight(double distance) {
  constexpr double kSharpness = -0.75;
  if (distance <= 1)
    return ((kSharpness + 2) * distance - (kSharpness + 3)) * distance * distance + 1;
  return (((distance - 5) * distance + 8) * distance - 4) * kSharpness;
}

void resize_frames(std::span<const float> from, std::span<float> to, int64_t bins) {
  const int64_t had = std::ssize(from) / bins, has = std::ssize(to) / bins;
  std::ranges::fill(to, 0.0F);
  for (int64_t frame = 0; frame < has; ++frame) {
    const double place = (frame + 0.5) * had / has - 0.5;
    const auto below = static_cast<int64_t>(std::floor(place));
    for (int64_t near = below - 1; near <= below + 2; ++near) {
      const auto weight = static_cast<float>(cubic_weight(std::abs(place - near)));
      const float* source = &from[std::clamp<int64_t>(near, 0, had - 1) * bins];
      for (int64_t bin = 0; bin < bins; ++bin) to[frame * bins + bin] += weight * source[bin];
    }
  }
}

}  // namespace

void warp_time(std::span<float> values, int64_t bins, int64_t from, int64_t to) {
  const std::vector<float> original(values.begin(), values.end());
  resize_frames(std::span(original).first(from * bins), values.first(to * bins), bins);
  resize_frames(std::span(original).subspan(from * bins), values.subspan(to * bins), bins);
}

void spec_augment(std::span<float> row, int64_t frames, int64_t warp, RandomKey key) {
  constexpr int64_t kBins = audio::KaldiFilterBank::kBins, kBandMasks = 2, kBandLimit = 27,
                    kMostTimeMasks = 10, kTimeLimit = 100;
  constexpr double kProbability = 0.9, kMostShareMasked = 0.15;
  Random random(key);
  if (random.uniform() < kProbability && warp > 0 && frames > 2 * warp + 1) {
    const int64_t from = warp + 1 + random.below(frames - 2 * warp - 1);
    warp_time(row.first(frames * kBins), kBins, from, from - warp + random.below(2 * warp + 1));
  }
  if (random.uniform() >= kProbability) return;

  const int64_t padded = std::ssize(row) / kBins;
  const auto mean = static_cast<float>(std::reduce(row.begin(), row.end(), 0.0) / row.size());
  const auto draw_mask = [&](int64_t limit, int64_t size) {
    const int64_t width = limit > 0 ? random.below(limit) : 0;
    return std::pair(static_cast<int64_t>(random.uniform() * (size - width)), width);
  };
  for (int64_t mask = 0; mask < kBandMasks; ++mask) {
    const auto [first, width] = draw_mask(kBandLimit, kBins);
    for (int64_t frame = 0; frame < padded; ++frame)
      std::ranges::fill(row.subspan(frame * kBins + first, width), mean);
  }
  const double most_masked = kMostShareMasked * padded;
  const int64_t masks =
      std::min(kMostTimeMasks, static_cast<int64_t>(std::ceil(most_masked / kTimeLimit)));
  for (int64_t mask = 0; mask < masks; ++mask) {
    const auto [first, width] =
        draw_mask(std::min(kTimeLimit, static_cast<int64_t>(most_masked / masks)), padded);
    std::ranges::fill(row.subspan(first * kBins, width * kBins), mean);
  }
}

}  // namespace fairtrain::data
