#include "fairtrain/audio/pauses.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/sound_file.h"
#include "fairtrain/base/error.h"

namespace fairtrain::audio {
namespace {

// Loudness is measured in steps of 10 ms.
constexpr int64_t kStepsPerSecond = 100;
/// Loudness is averaged over this many steps to either side, so that a stop consonant is no pause.
constexpr int64_t kSmoothingSteps = 12;
constexpr int64_t kLongSilenceSteps = 200;
constexpr int64_t kMarginSteps = 25;

/// The power around each step, without any constant offset.
std::vector<float> smoothed_powers(const std::filesystem::path& file, int64_t step_samples) {
  SoundFile sound(file);
  std::vector<float> powers;
  for (std::vector<float> block; !(block = sound.read_up_to(100 * step_samples)).empty();) {
    for (int64_t first = 0; first < std::ssize(block); first += step_samples) {
      const auto step =
          std::span(block).subspan(first, std::min(step_samples, std::ssize(block) - first));
      const double mean = std::accumulate(step.begin(), step.end(), 0.0) / step.size();
      double energy = 0;
      for (const float sample : step) energy += (sample - mean) * (sample - mean);
      powers.push_back(static_cast<float>(energy / step.size()));
    }
  }
  std::vector<float> smoothed(powers.size());
  for (int64_t i = 0; i < std::ssize(powers); ++i) {
    const auto first = powers.begin() + std::max<int64_t>(i - kSmoothingSteps, 0);
    const auto end = powers.begin() + std::min(i + kSmoothingSteps + 1, std::ssize(powers));
    smoothed[i] = static_cast<float>(std::accumulate(first, end, 0.0) / (end - first));
  }
  return smoothed;
}

/// Silence is 30 dB below the loud passages, and also within 10 dB of the quietest or 60 dB down.
/// So a speaker far from the microphone is kept.
float silence_threshold(std::vector<float> powers) {
  const auto quantile = [&](double share) {
    const auto place = powers.begin() + static_cast<int64_t>(share * (powers.size() - 1));
    std::ranges::nth_element(powers, place);
    return *place;
  };
  const float loud = quantile(0.99), quiet = quantile(0.02);
  return std::clamp(quiet * 10, loud * 1e-6F, loud * 1e-3F);
}

/// The passages between long silences, in steps.
std::vector<Stretch> passages(const std::vector<float>& powers) {
  const float threshold = silence_threshold(powers);
  const int64_t steps = std::ssize(powers);
  std::vector<Stretch> found;
  for (int64_t step = 0, last_loud = 0; step < steps; ++step) {
    if (powers[step] <= threshold) continue;
    if (found.empty() || step - last_loud > kLongSilenceSteps) {
      found.push_back({.first = std::max<int64_t>(step - kMarginSteps, 0)});
    }
    found.back().count = std::min(step + 1 + kMarginSteps, steps) - found.back().first;
    last_loud = step;
  }
  return found;
}

}  // namespace

std::vector<Stretch> cut_at_pauses(const std::filesystem::path& file, double max_seconds) {
  FT_CHECK(max_seconds > 0, "cannot cut into stretches of {} s", max_seconds);
  const Header header = probe(file);
  if (header.samples <= max_seconds * header.sample_rate) return {{0, header.samples}};

  const int64_t step_samples = std::max<int64_t>(header.sample_rate / kStepsPerSecond, 1);
  const int64_t most =
      std::max<int64_t>(static_cast<int64_t>(max_seconds * header.sample_rate) / step_samples, 1);
  const std::vector<float> powers = smoothed_powers(file, step_samples);
  if (powers.empty()) return {};
  std::vector<Stretch> stretches;
  for (const Stretch& passage : passages(powers)) {
    for (int64_t first = passage.first, end = first + passage.count; first < end;) {
      int64_t cut = end;
      if (end - first > most) {
        // Neither side of the cut may be shorter than a third of the limit. Of equally quiet
        // steps, the last gives the longest stretch.
        const int64_t least = (most + 2) / 3, latest = std::min(first + most, end - least);
        cut = latest;
        for (int64_t step = latest; step >= first + least; --step) {
          if (powers[step] < powers[cut]) cut = step;
        }
      }
      const int64_t first_sample = first * step_samples;
      stretches.push_back(
          {first_sample, std::min(cut * step_samples, header.samples) - first_sample});
      first = cut;
    }
  }
  return stretches;
}

}  // namespace fairtrain::audio
