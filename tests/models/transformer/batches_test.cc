#include <cmath>
#include <set>

#include "fairtrain/capabilities/text_model.h"
#include "fairtrain/capabilities/token_predictor.h"
#include "fairtrain/train/subset.h"
#include "tests/models/transformer/from_flags.h"
#include "tests/support/tensors.h"

namespace fairtrain::transformer {
namespace {

using Ids = std::vector<int64_t>;

/// The flags with a model so small that building it takes no time.
FromFlags with_tiny_model(const std::string& flags) {
  const bool decodes = flags.find("roberta") == std::string::npos;
  return FromFlags(flags + " --encoder-layers 1 --encoder-embed-dim 48 --encoder-ffn-embed-dim 8" +
                   (decodes ? " --decoder-layers 1" : ""));
}

train::Subset training_subset(const FromFlags& run) {
  const run::RunOptions& options = run.recipe.options;
  return train::load_subset(*run.task, "train", Task::Purpose::kTraining, options.dataset,
                            *run.model, options.common.seed);
}

TEST(TextBatches, AndTheirOrderAreFairseqs) {
  for (const auto& entry : testing::recorded_text("tables/batches")) {
    SCOPED_TRACE(entry["options"]);
    const FromFlags run = with_tiny_model(entry["options"]);
    const train::Subset subset = training_subset(run);
    EXPECT_THAT(entry["sizes"].get<Ids>(),
                ::testing::ElementsAreArray(subset.dataset->sizes().data(),
                                            subset.dataset->sizes().size()));
    EXPECT_EQ(subset.ids.size() + entry["skipped"].size(), entry["sizes"].size());
    const auto batches = entry["batches"].get<std::vector<Ids>>();
    EXPECT_EQ(subset.microbatches, batches);
    for (int64_t epoch = 1; epoch <= 2; ++epoch) {
      std::vector<Ids> expected;
      for (const size_t number : entry["epochs"][epoch - 1]) expected.push_back(batches[number]);
      EXPECT_EQ(subset.plan(epoch), expected);
    }
    // A rank takes every third of an update's microbatches, as train::Feed deals them.
    const std::vector<Ids> order = subset.plan(1);
    for (size_t place = 0; place < order.size(); ++place)
      EXPECT_EQ(order[place], batches.at(entry["three_ranks"][place % 3][place / 3]));
  }
}

TEST(TokenMasking, HasFairseqsRatesAndChangesEachEpoch) {
  for (const auto& entry : testing::recorded_text("tables/mask_statistics")) {
    const FromFlags run = with_tiny_model(entry["options"]);
    const train::Subset subset = training_subset(run);
    const int64_t mask = run.task->dictionary(kTarget).size() - 1;
    std::map<std::string, double> counts;
    std::set<Ids> distinct;
    for (int64_t epoch = 1; epoch <= entry["epochs"]; ++epoch) {
      const Batch batch =
          subset.dataset->collate(subset.ids, subset.request(epoch).reading_key(), at::kCPU);
      const Padded &shown = batch.stream(kSourceText), &places = batch.stream(kMaskedPlaces);
      distinct.insert(testing::to_vector(places.values));
      for (int64_t row = 0; row < batch.size(); ++row) {
        counts["rows"] += 1;
        counts["tokens"] += shown.lengths[row];
        const Ids tokens = testing::to_vector(shown.values[row]),
                  chosen = testing::to_vector(places.values[row]),
                  hidden = testing::to_vector(batch.stream(kTarget).values[row]);
        for (int64_t i = 0; i < places.lengths[row]; ++i) {
          counts["chosen"] += 1;
          counts["bos_chosen"] += chosen[i] == 0 ? 1 : 0;
          counts["shown_as_mask"] += tokens[chosen[i]] == mask ? 1 : 0;
          counts["shown_unchanged"] += tokens[chosen[i]] == hidden[i] ? 1 : 0;
        }
      }
    }
    EXPECT_EQ(distinct.size(), entry["epochs"]);
    ASSERT_EQ(counts.size(), 6);
    for (const auto& [name, count] : counts) {
      // Both counts are random, so this is three deviations of their difference, or more.
      const double expected = entry[name],
                   spread = name == "rows" || name == "tokens" ? 0 : 3 * std::sqrt(2 * expected);
      EXPECT_NEAR(count, expected, spread) << name;
    }
  }
}

}  // namespace

}  // namespace fairtrain::transformer
