#include "fairtrain/train/state/data_state.h"

#include "tests/support/files.h"
#include "tests/train/equal_lengths.h"

namespace fairtrain::train {
namespace {

using data::Microbatch;

Subset subset_in_batches_of(int64_t utterances) {
  Subset subset{.dataset = std::make_unique<EqualLengths>(200),
                .limits = {.max_utterances = utterances, .multiple = 1},
                .seed = 1,
                .ordered_epochs = 1};
  subset.ids = subset.dataset->ids();
  subset.microbatches = subset.plan(1);
  return subset;
}

std::vector<Microbatch> left_in(const data::Position& position) {
  return {position.order->begin() + position.done, position.order->end()};
}

std::vector<int64_t> ids_in(const std::vector<Microbatch>& microbatches) {
  std::vector<int64_t> ids;
  for (const Microbatch& one : microbatches) ids.insert(ids.end(), one.begin(), one.end());
  return ids;
}

TEST(Subset, ShufflesEachEpochAnewAfterTheOrderedOnes) {
  const Subset subset = subset_in_batches_of(4);
  EXPECT_THAT(subset.plan(2), ::testing::UnorderedElementsAreArray(subset.plan(1)));
  EXPECT_NE(subset.plan(2), subset.plan(1));
  EXPECT_NE(subset.plan(2), subset.plan(3));
  EXPECT_EQ(subset.plan(2), subset.plan(2));
}

TEST(DataState, RestoresWhatIsLeftOfAnEpochFromAListOrABitmap) {
  const Subset subset = subset_in_batches_of(4), rebatched = subset_in_batches_of(7);
  const data::Position stopped{
      .epoch = 3,
      .order = std::make_shared<const std::vector<Microbatch>>(subset.plan(3)),
      .done = 11};
  for (const int64_t most_listed : {1000, 10}) {
    const checkpoint::Node state = DataState(subset, most_listed).save(stopped);
    EXPECT_EQ(state.find("rows_left_bitmap") != nullptr, most_listed == 10);
    EXPECT_EQ(left_in(DataState(subset, most_listed).restore(state, RandomKey(1))),
              left_in(stopped));

    const DataState other(rebatched, most_listed);
    const data::Position resumed = other.restore(state, RandomKey(1));
    EXPECT_THAT(ids_in(left_in(resumed)),
                ::testing::UnorderedElementsAreArray(ids_in(left_in(stopped))));
    EXPECT_EQ(left_in(other.restore(other.save(resumed), RandomKey(2))), left_in(resumed));
  }
}

}  // namespace
}  // namespace fairtrain::train
