#include "fairtrain/audio/pauses.h"

#include "fairtrain/audio/excerpt.h"
#include "fairtrain/base/random.h"
#include "tests/support/files.h"

namespace fairtrain::audio {
namespace {

/// Cuts noise that is given as pairs of seconds and amplitude. Returns pairs of times.
std::vector<std::pair<double, double>> cut_noise(
    const std::vector<std::pair<double, double>>& parts, double max_seconds) {
  constexpr int kNoiseRate = 4000;
  Random random(RandomKey(1));
  std::vector<float> samples;
  for (const auto& [seconds, amplitude] : parts) {
    for (int i = 0; i < seconds * kNoiseRate; ++i) {
      samples.push_back(amplitude * (random.uniform() - 0.5));
    }
  }
  const testing::TempFolder folder;
  const std::filesystem::path file = folder.path() / "noise.flac";
  write_flac(file, samples, kNoiseRate);
  std::vector<std::pair<double, double>> times;
  for (const Stretch& part : cut_at_pauses(file, max_seconds)) {
    times.emplace_back(1.0 * part.first / kNoiseRate, 1.0 * (part.first + part.count) / kNoiseRate);
  }
  return times;
}

auto from_to(double start, double end) {
  // A pause in these tests is 0.4 s long, and any place in it will do.
  return ::testing::Pair(::testing::DoubleNear(start, 0.2), ::testing::DoubleNear(end, 0.2));
}

TEST(Pauses, CutsInPausesAndDropsLongSilence) {
  EXPECT_THAT(cut_noise({{3, 1}, {0.4, 1e-3}, {4, 1}, {5, 1e-3}, {2, 1}, {3, 1e-3}}, 5),
              ::testing::ElementsAre(from_to(0, 3.2), from_to(3.2, 7.7), from_to(12.1, 14.7)));
}

TEST(Pauses, KeepsAShortRecordingWholeAndAQuietSpeaker) {
  EXPECT_THAT(cut_noise({{3, 0}, {1, 1}}, 4), ::testing::ElementsAre(std::pair(0.0, 4.0)));
  EXPECT_THAT(cut_noise({{4, 1}, {0.4, 1e-4}, {4, 0.01}}, 5),
              ::testing::ElementsAre(from_to(0, 4.2), from_to(4.2, 8.4)));
  EXPECT_THAT(cut_noise({{9, 0}}, 5), ::testing::IsEmpty());
}

TEST(Pauses, WithoutAnyTheStretchesStillFitAndLoseNothing) {
  double reached = 0;
  for (const auto& [start, end] : cut_noise({{20.125, 1}}, 3)) {
    EXPECT_EQ(start, reached);
    EXPECT_THAT(end - start, ::testing::DoubleNear(2, 1.01));
    reached = end;
  }
  EXPECT_EQ(reached, 20.125);
}

}  // namespace
}  // namespace fairtrain::audio
