#include "fairtrain/decode/align/trellis.h"

#include <limits>

#include "fairtrain/base/random.h"
#include "fairtrain/decode/ctc/greedy.h"
#include "tests/support/files.h"

namespace fairtrain::decode {
namespace {

constexpr int64_t kAlphabet = 6;

std::vector<int64_t> aligned_path(const std::vector<float>& values,
                                  const std::vector<int64_t>& symbols, int64_t band) {
  SparseEmissions sparse;
  sparse.append({values, kAlphabet});
  std::vector<int64_t> path =
      align_frames(sparse, symbols, std::vector<bool>(symbols.size() + 1, true),
                   {.other_speech_cost = std::numeric_limits<float>::infinity(), .band = band});
  for (int64_t& step : path) step = step < 0 ? 0 : symbols[step];
  return path;
}

TEST(Trellis, EqualsTheFullSearchAndWithANarrowBandStillSpellsTheText) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Random random{RandomKey(seed)};
    std::vector<int64_t> symbols(1 + random.below(60));
    for (int64_t& symbol : symbols) symbol = 1 + random.below(kAlphabet - 1);
    // Some are longer than two blocks, and some have hardly a frame to spare.
    const int64_t frames = 2 * std::ssize(symbols) + random.below(seed % 4 == 0 ? 3000 : 5);
    std::vector<float> values(frames * kAlphabet);
    for (float& value : values) value = -8 * random.uniform();
    EXPECT_EQ(aligned_path(values, symbols, 8192), best_path_of(symbols, {values, kAlphabet}))
        << seed;
    EXPECT_EQ(collapse_ctc(aligned_path(values, symbols, 8)), symbols) << seed;
  }
}

TEST(Trellis, ANarrowBandFollowsAClearRecording) {
  Random random(RandomKey(1));
  std::vector<int64_t> truth(5000);
  std::vector<float> values(truth.size() * kAlphabet, -9);
  for (size_t frame = 0; frame < truth.size(); ++frame) {
    truth[frame] = random.below(2) * random.below(kAlphabet);
    values[frame * kAlphabet + truth[frame]] = 0;
  }
  EXPECT_EQ(aligned_path(values, collapse_ctc(truth), 32), truth);
}

TEST(Trellis, ARepeatedSymbolNeedsAFrameBetween) {
  const std::vector<float> two_frames(2 * kAlphabet, -1);
  EXPECT_THAT(aligned_path(two_frames, {1, 2}, 8), ::testing::ElementsAre(1, 2));
  EXPECT_THAT(testing::user_error([&] { aligned_path(two_frames, {1, 1}, 8); }),
              ::testing::HasSubstr("needs 3 frames"));
}

}  // namespace
}  // namespace fairtrain::decode
