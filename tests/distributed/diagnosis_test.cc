#include "fairtrain/distributed/watch/diagnosis.h"

#include <gmock/gmock.h>

namespace fairtrain::distributed {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

std::string stall(const std::vector<Status>& statuses) {
  const Members members{
      {.rank = 0, .host = "a"}, {.rank = 1, .host = "a"}, {.rank = 2, .host = "b"}};
  return diagnose_stall(members, statuses, Seconds(300)).what;
}

TEST(Diagnosis, BlamesTheRankThatEnteredFewestCollectivesWhateverThePhases) {
  const Status ahead{.collectives = 41, .phase = "computing", .update = 7};
  const Status behind{.collectives = 40, .phase = "exchanging gradients", .update = 7};
  const std::string text = stall({ahead, ahead, behind});
  EXPECT_THAT(text, StartsWith("rank 2 on b is stuck"));
  EXPECT_THAT(text, HasSubstr("ranks 0-1 on a: computing, update 7"));
}

TEST(Diagnosis, BlamesTheNetworkWhenAllWaitInTheSameCollective) {
  const Status waiting{.collectives = 41, .phase = "exchanging gradients"};
  EXPECT_THAT(stall({waiting, waiting, waiting}), HasSubstr("data does not pass between them"));
}

TEST(Diagnosis, BlamesEveryRankThatIsStuckReading) {
  const Status reading{.phase = "reading data"};
  EXPECT_THAT(stall({reading, {.phase = "computing"}, reading}),
              StartsWith("rank 0 on a and rank 2 on b are stuck"));
}

TEST(Diagnosis, FindsASlowRankOnlyOnceItsPaceIsKnown) {
  EXPECT_THAT(find_slow_ranks({{.pace = 1}, {.pace = 0}}), IsEmpty());
  EXPECT_THAT(find_slow_ranks({{.pace = 1}, {.pace = 1.1}, {.pace = 0.9}}), IsEmpty());
  const std::vector<SlowRank> slow = find_slow_ranks({{.pace = 1}, {.pace = 2}});
  ASSERT_EQ(slow.size(), 1);
  EXPECT_EQ(slow[0].rank, 1);
}

TEST(Activity, OneSlowUpdateDoesNotChangeThePace) {
  Activity activity(/*cpu_time_counts=*/false);
  activity.note_work(100);
  EXPECT_EQ(activity.status().pace, 0);
  for (int update = 0; update < 30; ++update) activity.note_work(2);
  EXPECT_EQ(activity.status().pace, 2);
}

}  // namespace
}  // namespace fairtrain::distributed
