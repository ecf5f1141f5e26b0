#include "fairtrain/audio/silence.h"

#include <algorithm>
#include <numeric>

namespace fairtrain::audio {
namespace {

constexpr int64_t kSilenceBlock = 512;
constexpr int64_t kWindowBlocks = 4;
constexpr double kLeastPower = 1e-10;
constexpr double kSilentShare = 1e-3;

std::vector<double> window_powers(const std::vector<float>& samples) {
  const int64_t windows = 1 + std::ssize(samples) / kSilenceBlock;
  std::vector<double> energies(windows + kWindowBlocks), powers;
  for (size_t i = 0; i < samples.size(); ++i) {
    energies[kWindowBlocks / 2 + i / kSilenceBlock] += static_cast<double>(samples[i]) * samples[i];
  }
  for (auto first = energies.begin(); std::ssize(powers) < windows; ++first) {
    const double energy = std::accumulate(first, first + kWindowBlocks, 0.0);
    powers.push_back(std::max(energy / (kWindowBlocks * kSilenceBlock), kLeastPower));
  }
  return powers;
}

}  // namespace

int64_t Sounding::original(int64_t sample) const {
  if (blocks.empty()) return sample;
  const int64_t block = std::min(sample / kSilenceBlock, std::ssize(blocks) - 1);
  return sample + (blocks[block] - block) * kSilenceBlock;
}

Sounding drop_silence(std::vector<float>& samples) {
  const std::vector<double> powers = window_powers(samples);
  const double threshold = kSilentShare * std::ranges::max(powers);
  Sounding kept{.samples = std::ssize(samples)};
  std::vector<float> sounding;
  for (int64_t block = 0; block < std::ssize(powers); ++block) {
    if (powers[block] <= threshold) continue;
    kept.blocks.push_back(block);
    sounding.insert(sounding.end(), samples.begin() + block * kSilenceBlock,
                    samples.begin() + std::min((block + 1) * kSilenceBlock, kept.samples));
  }
  samples = std::move(sounding);
  return kept;
}

}  // namespace fairtrain::audio
