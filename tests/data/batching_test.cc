#include "fairtrain/data/batching.h"

#include <algorithm>
#include <numeric>

#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "fairtrain/config/section.h"
#include "fairtrain/data/manifest.h"
#include "tests/support/files.h"

namespace fairtrain::data {
namespace {

using Plan = std::vector<Microbatch>;
using nlohmann::json;
using testing::fixture;

std::vector<int64_t> first_ids(size_t count) {
  std::vector<int64_t> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

BatchLimits read_limits(const std::string& yaml, std::string_view group) {
  config::Section dataset = config::Reader(config::parse_yaml(yaml, "fixture")).section(group);
  return {.max_samples = dataset.optional<int64_t>("max_tokens", ""),
          .max_utterances = dataset.optional<int64_t>("batch_size", ""),
          .multiple = dataset.option<int64_t>("required_batch_size_multiple", 8, "")};
}

TEST(Batching, MatchesFairseqsTable) {
  const json table = json::parse(read_file(fixture("fairseq/tables/batch_by_size.json")));
  ASSERT_FALSE(table.empty());
  for (const json& row : table) {
    const auto sizes = row["sizes"].get<std::vector<int64_t>>();
    const BatchLimits limits = read_limits("row: " + row.dump(), "row");
    EXPECT_EQ(batch_by_size(first_ids(sizes.size()), sizes, limits), row["batches"].get<Plan>());
  }
}

TEST(Batching, PlansTheBatchesOfFairseqsRuns) {
  for (const char* name : {"clip_decay_accumulate", "freeze_tri_stage", "hubert_ctc", "resume"}) {
    const std::string stem = fixture("fairseq/trajectories") / name;
    const json run = json::parse(read_file(stem + ".json"));
    const BatchLimits limits = read_limits(read_file(stem + ".yaml"), "dataset");
    for (const std::string subset : {"train", "valid"}) {
      const Manifest manifest = Manifest::read(fixture("fairseq/corpus/" + subset + ".tsv"));
      const Plan plan = plan_microbatches(first_ids(manifest.size()), manifest.all_samples(),
                                          limits, RandomKey(1));
      // fairseq recorded the training batches after shuffling them.
      const auto expected = run[subset + "_batches"].get<Plan>();
      EXPECT_TRUE(subset == "train" ? std::ranges::is_permutation(plan, expected)
                                    : plan == expected)
          << name << " " << subset << ": " << ::testing::PrintToString(plan);
    }
  }
}

TEST(Batching, KeyOrdersTiesAndNothingElse) {
  std::vector<int64_t> sizes(20, 5);
  sizes[3] = 9;
  sizes[7] = 1;
  const auto order = [&](uint64_t seed) {
    return plan_microbatches(first_ids(20), sizes, {}, RandomKey(seed)).at(0);
  };
  EXPECT_EQ(order(1), order(1));
  EXPECT_NE(order(1), order(2));
  EXPECT_TRUE(std::ranges::is_permutation(order(2), first_ids(20)));
  EXPECT_EQ(order(2).front(), 3);
  EXPECT_EQ(order(2).back(), 7);
}

TEST(Batching, TakesOnlyTheIdsGivenAndIsolatesOversizedOnes) {
  const std::vector<int64_t> sizes = {4, 99, 5, 3, 20};
  EXPECT_EQ(plan_microbatches(Microbatch{0, 2, 4}, sizes, {.max_samples = 10}, RandomKey(1)),
            (Plan{{4}, {2, 0}}));
  EXPECT_EQ(batch_by_size({}, sizes, {}), Plan{});
}

}  // namespace
}  // namespace fairtrain::data
