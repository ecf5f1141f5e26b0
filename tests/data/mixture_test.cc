#include "fairtrain/data/mixture.h"

#include <map>

#include "tests/support/files.h"

namespace fairtrain::data {
namespace {

TEST(Mixture, WeightsShareOutUtterancesByKey) {
  const Mixture mixture("de:b, en:a", {.keys = {"en", "fr", "de"}, .weights = {1, 5, 3}});
  EXPECT_THAT(mixture.names(), ::testing::ElementsAre("b", "a"));
  EXPECT_THAT(mixture.draws(std::vector<int64_t>{10, 90}, std::vector{1.0, 1.0}),
              ::testing::ElementsAre(75, 25));
}

TEST(Mixture, ATemperatureSharesOutAudio) {
  // The lengths are 1 to 16, so their roots 1 to 4. The second corpus's utterances are twice as
  // long.
  EXPECT_THAT(Mixture("a,b", {.temperature = 2})
                  .draws(std::vector<int64_t>{100, 800}, std::vector{100.0, 1600.0}),
              ::testing::ElementsAre(300, 600));
  EXPECT_FALSE(Mixture("a,b", {}).resamples());
}

TEST(Mixture, DrawsAreSpreadEvenly) {
  std::map<int64_t, int> times;
  for (const int64_t id :
       draw_utterances({{0, 1, 2}, {3, 4, 5, 6, 7}}, std::vector<int64_t>{7, 2}, RandomKey(1))) {
    ++times[id];
  }
  EXPECT_THAT((std::vector{times[0], times[1], times[2]}),
              ::testing::UnorderedElementsAre(2, 2, 3));
  EXPECT_EQ(times.size(), 5);
}

}  // namespace
}  // namespace fairtrain::data
