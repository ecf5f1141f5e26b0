#include "fairtrain/data/update_plan.h"

#include "tests/support/files.h"

namespace fairtrain::data {
namespace {

using ::testing::ElementsAre;

/// Plans of `count` microbatches, whose ids tell their epoch.
EpochPlans singles(int64_t count) {
  return [count](int64_t epoch) {
    std::vector<Microbatch> microbatches;
    for (int64_t id = 0; id < count; ++id) microbatches.push_back({100 * epoch + id});
    return microbatches;
  };
}

struct Epoch {
  std::vector<Microbatch> order;
  std::vector<int64_t> update_sizes;
};

Epoch next_epoch(UpdatePlanner& planner) {
  Epoch epoch;
  while (true) {
    const PlannedUpdate update = planner.next();
    epoch.order.insert(epoch.order.end(), update.microbatches.begin(), update.microbatches.end());
    epoch.update_sizes.push_back(std::ssize(update.microbatches));
    EXPECT_EQ(update.number_in_epoch, std::ssize(epoch.update_sizes));
    if (update.after.epoch != update.epoch) {
      EXPECT_EQ(update.share_done(), 1);
      return epoch;
    }
  }
}

TEST(UpdatePlanner, FollowsEachEpochsPlanAndGrouping) {
  UpdatePlanner planner(singles(10), {.world_size = 2, .update_freq = {1, 2}});
  const Epoch first = next_epoch(planner), second = next_epoch(planner),
              third = next_epoch(planner);
  EXPECT_EQ(first.order, singles(10)(1));
  EXPECT_THAT(first.update_sizes, ElementsAre(2, 2, 2, 2, 2));
  EXPECT_THAT(third.update_sizes, ElementsAre(4, 4, 2));
  EXPECT_EQ(second.order, singles(10)(2));
}

TEST(UpdatePlanner, SkipsAShortLastUpdateUnlessItIsTheOnlyOne) {
  UpdatePlanner planner(singles(10), {.world_size = 4, .skip_remainder = true});
  EXPECT_THAT(next_epoch(planner).update_sizes, ElementsAre(4, 4));
  EXPECT_THAT(testing::user_error([] {
                UpdatePlanner(singles(3), {.world_size = 4, .skip_remainder = true}).next();
              }),
              ::testing::HasSubstr("would skip them all"));
}

}  // namespace
}  // namespace fairtrain::data
