#include "fairtrain/audio/effects.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "fairtrain/base/random.h"
#include "tests/support/files.h"

namespace fairtrain::audio {
namespace {

std::vector<float> white_noise(size_t count, uint64_t seed) {
  Random random{RandomKey(seed)};
  std::vector<float> samples(count);
  for (float& sample : samples) sample = random.normal(0, 0.1);
  return samples;
}

double sum_of_squares(const std::vector<float>& samples) {
  return std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0);
}

TEST(Effects, SpeedScalesLengthAndPitch) {
  const auto wave = [](double sample) { return std::sin(2 * std::numbers::pi * sample / 50); };
  std::vector<float> tone(9000);
  for (size_t i = 0; i < tone.size(); ++i) tone[i] = wave(i);
  for (const double speed : {0.9, 1.1, 1.037}) {
    const std::vector<float> changed = change_speed(tone, speed);
    ASSERT_EQ(changed.size(), std::llround(9000 / speed));
    EXPECT_EQ(changed.size(), length_at_speed(9000, speed));
    // Away from the ends, where the resampler's filter rings.
    for (size_t i = 1000; i < 7000; ++i) ASSERT_NEAR(changed[i], wave(i * speed), 1e-3) << speed;
  }
}

TEST(Effects, NoiseOfAnyLengthComesAtTheStatedRatio) {
  const std::vector<float> clean = white_noise(5000, 1);
  for (const size_t length : {7, 1999, 5000, 9000}) {
    std::vector<float> added = clean;
    add_noise(added, white_noise(length, 2), 13);
    for (size_t i = 0; i < added.size(); ++i) added[i] -= clean[i];
    EXPECT_NEAR(10 * std::log10(sum_of_squares(clean) / sum_of_squares(added)), 13, 1e-3) << length;
  }
  std::vector<float> same = clean;
  add_noise(same, std::vector<float>(100), 0);
  EXPECT_EQ(same, clean);
}

TEST(Effects, GainIsInDecibels) {
  std::vector<float> samples = {0.01, -0.02};
  amplify(samples, 20);
  EXPECT_THAT(samples, ::testing::Pointwise(::testing::FloatEq(), {0.1, -0.2}));
}

TEST(Effects, ReverberationIsAConvolutionFromThePeak) {
  for (const auto& [samples, taps] : {std::pair(3000, 300), {100, 700}, {5, 1}}) {
    const std::vector<float> dry = white_noise(samples, 3);
    std::vector<float> response = white_noise(taps, 4), expected(samples);
    const int peak = taps / 3;
    response[peak] = -1;
    for (int i = 0; i < samples; ++i) {
      for (int tap = std::max(i + peak - samples + 1, 0); tap < std::min(taps, i + peak + 1);
           ++tap) {
        expected[i] += response[tap] * dry[i + peak - tap];
      }
    }
    const double gain = std::sqrt(sum_of_squares(dry) / sum_of_squares(expected));
    for (float& sample : expected) sample *= gain;
    std::vector<float> wet = dry;
    reverberate(wet, response);
    EXPECT_THAT(wet, ::testing::Pointwise(::testing::FloatNear(1e-5), expected)) << taps;
  }
}

}  // namespace
}  // namespace fairtrain::audio
