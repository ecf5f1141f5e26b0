#include "fairtrain/base/random.h"

#include <cmath>
#include <map>
#include <set>
#include <string>

#include <gtest/gtest.h>

namespace fairtrain {
namespace {

constexpr int kDraws = 60'000;

/// Checks a distribution's mean and variance, to five standard errors.
template <class Draw>
void expect_moments(Draw draw, double mean, double variance, double kurtosis) {
  Random random(RandomKey(1));
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < kDraws; ++i) {
    const double deviation = draw(random) - mean;
    sum += deviation;
    squares += deviation * deviation;
  }
  EXPECT_NEAR(sum / kDraws, 0, 5 * std::sqrt(variance / kDraws));
  EXPECT_NEAR(squares / kDraws, variance, 5 * variance * std::sqrt((kurtosis - 1) / kDraws));
}

TEST(RandomKey, DependsOnItsPathAlone) {
  EXPECT_EQ(RandomKey(1).child("mask").child(7).bits(), RandomKey(1).child("mask").child(7).bits());
  // The first output of SplitMix64 from state 0. If it changes, old runs resume differently.
  EXPECT_EQ(RandomKey(0).bits(), 0xe220a8397b1dcdaf);
}

/// Checks that 500 short paths under each of some consecutive seeds all give different keys.
void expect_distinct_keys(uint64_t first_seed, uint64_t seeds) {
  std::set<uint64_t> keys;
  for (uint64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
    for (uint64_t i = 0; i < 20; ++i) {
      const RandomKey key = RandomKey(seed).child(i);
      keys.insert({key.bits(), key.child("").bits(), key.child("ab").bits(), key.child("ba").bits(),
                   key.child("a").child("b").bits()});
      for (uint64_t j = 0; j < 20; ++j) keys.insert(key.child(j).bits());
    }
  }
  EXPECT_EQ(keys.size(), 500 * seeds);
}

TEST(RandomKey, PathsUnderOneSeedGiveDifferentKeys) {
  for (uint64_t seed = 0; seed < 20; ++seed) expect_distinct_keys(seed, 1);
}

TEST(RandomKey, NearbySeedsShareNoKeys) { expect_distinct_keys(0, 20); }

TEST(Random, DistributionsHaveTheirMoments) {
  expect_moments([](Random& random) { return random.uniform(); }, 0.5, 1.0 / 12, 1.8);
  expect_moments([](Random& random) { return random.below(3); }, 1, 2.0 / 3, 1.5);
  expect_moments([](Random& random) { return random.normal(10, 2); }, 10, 4, 3);
  expect_moments([](Random& random) { return random.poisson(4); }, 4, 4, 3.25);
}

TEST(Random, ShuffleGivesEveryOrderEqually) {
  Random random(RandomKey(1));
  std::map<std::string, int> counts;
  for (int i = 0; i < kDraws; ++i) {
    std::string letters = "abc";
    random.shuffle(std::span<char>(letters));
    ++counts[letters];
  }
  EXPECT_EQ(counts.size(), 6);
  const double standard_error = std::sqrt(kDraws * 5.0 / 36);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, kDraws / 6.0, 5 * standard_error);
}

}  // namespace
}  // namespace fairtrain
