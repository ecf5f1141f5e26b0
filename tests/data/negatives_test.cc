#include "fairtrain/data/negatives.h"

#include <map>

#include "tests/support/files.h"

namespace fairtrain::data {
namespace {

using ::testing::ElementsAre;

TEST(Negatives, AreEvenAmongTheOthersOfTheUtteranceAndThenOfTheBatch) {
  constexpr int64_t kDraws = 20'000;
  const std::vector<int64_t> lengths = {3, 0, 5}, targets = {0, 2, 3, 5, 7};
  const std::vector<int64_t> picks =
      draw_negatives(targets, lengths, {kDraws, kDraws}, RandomKey(1));
  ASSERT_EQ(picks.size(), targets.size() * (1 + 2 * kDraws));
  auto next = picks.begin();
  for (const int64_t target : targets) {
    EXPECT_EQ(*next++, target);
    const auto expect_even = [&](int64_t first, int64_t count) {
      std::map<int64_t, double> shares;
      for (int64_t i = 0; i < kDraws; ++i) shares[*next++] += 1.0 / kDraws;
      EXPECT_EQ(std::ssize(shares), count - 1);
      for (int64_t other = first; other < first + count; ++other) {
        // Four deviations of a fair coin's share.
        EXPECT_NEAR(shares[other], other == target ? 0 : 1.0 / (count - 1), 0.015);
      }
    };
    expect_even(target < 3 ? 0 : 3, target < 3 ? 3 : 5);
    expect_even(0, 8);
  }
}

TEST(Negatives, ALoneTargetGetsItself) {
  const std::vector<int64_t> lengths = {2, 1}, targets = {1, 2};
  EXPECT_THAT(draw_negatives(targets, lengths, {.own_utterance = 2}, RandomKey(1)),
              ElementsAre(1, 0, 0, 2, 2, 2));
}

}  // namespace
}  // namespace fairtrain::data
