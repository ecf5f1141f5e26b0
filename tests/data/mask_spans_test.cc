#include "fairtrain/data/mask_spans.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "tests/support/files.h"

namespace fairtrain::data {
namespace {

using Lengths = std::vector<int64_t>;
using nlohmann::json;
using ::testing::HasSubstr;

MaskOptions read_options(const std::string& yaml) {
  const config::Reader reader(config::parse_yaml("model: " + yaml, "test.yaml"));
  config::Section model = reader.section("model");
  const MaskOptions options = MaskOptions::declare(model);
  reader.finish();
  return options;
}

class Moments {
 public:
  void add(double value) {
    count_ += 1;
    sum_ += value;
    squares_ += value * value;
  }
  double count() const { return count_; }
  double mean() const { return sum_ / count_; }
  double deviation() const {
    return std::sqrt(std::max(0.0, squares_ - sum_ * mean()) / (count_ - 1));
  }

 private:
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

/// The statistics of `calls` draws, by their JSON pointers in a row of fairseq's table.
std::map<std::string, double> measure(const Lengths& lengths, const SpanOptions& options, int calls,
                                      RandomKey key) {
  const double positions = std::accumulate(lengths.begin(), lengths.end(), 0.0);
  Moments fraction;
  Moments run_length;
  std::vector<Moments> per_row(lengths.size());
  for (int call = 0; call < calls; ++call) {
    const auto rows = draw_masks(lengths, options, key.child(call));
    double masked = 0;
    for (size_t r = 0; r < rows.size(); ++r) {
      const Lengths& row = rows[r];
      masked += row.size();
      per_row[r].add(row.size());
      for (size_t start = 0, end = 1; end <= row.size(); ++end) {
        if (end < row.size() && row[end] == row[end - 1] + 1) continue;
        run_length.add(end - std::exchange(start, end));
      }
    }
    fraction.add(masked / positions);
  }
  std::map<std::string, double> statistics = {
      {"/masked_fraction_mean", fraction.mean()},
      {"/masked_fraction_std", fraction.deviation()},
      {"/runs_per_row_mean", run_length.count() / calls / lengths.size()},
      {"/run_length_mean", run_length.mean()},
      {"/run_length_std", run_length.deviation()}};
  for (size_t r = 0; r < per_row.size(); ++r) {
    statistics[fmt::format("/masked_per_row_mean/{}", r)] = per_row[r].mean();
  }
  return statistics;
}

SpanOptions options_of(const json& row) {
  const json keys = {{"mask_prob", row["mask_prob"]},
                     {"mask_length", row["mask_length"]},
                     {"mask_selection", row["mask_type"]},
                     {"mask_other", row["mask_other"]},
                     {"no_mask_overlap", row["no_overlap"]},
                     {"mask_min_space", row["min_space"]},
                     {"require_same_masks", row["require_same_masks"]},
                     {"mask_dropout", row["mask_dropout"]}};
  SpanOptions options = read_options(keys.dump()).time;
  options.min_spans = row["min_masks"];
  return options;
}

// The spread of a statistic over our groups of calls gives the standard error of our mean and, by
// its number of calls, that of fairseq's. With 20 groups a right answer is five errors off once in
// 12,000 comparisons, and there are about 150.
TEST(MaskSpans, AreDistributedAsFairseqs) {
  constexpr int kGroups = 20;
  constexpr int kCallsPerGroup = 100;
  const json table =
      json::parse(read_file(testing::fixture("fairseq/tables/mask_statistics.json")));
  ASSERT_FALSE(table.empty());
  for (const json& row : table) {
    const Lengths lengths = row["lengths"].is_null()
                                ? Lengths(row["shape"][0].get<int>(), row["shape"][1].get<int>())
                                : row["lengths"].get<Lengths>();
    const SpanOptions options = options_of(row);
    std::map<std::string, Moments> groups;
    for (int group = 0; group < kGroups; ++group) {
      for (const auto& [name, value] :
           measure(lengths, options, kCallsPerGroup, RandomKey(group))) {
        groups[name].add(value);
      }
    }
    const double variance_share = 1.0 / kGroups + kCallsPerGroup / row["calls"].get<double>();
    for (const auto& [name, ours] : groups) {
      EXPECT_NEAR(ours.mean(), row.at(json::json_pointer(name)),
                  5 * ours.deviation() * std::sqrt(variance_share))
          << name << " of " << row.dump();
    }
  }
}

void expect_proper_masks(const SpanOptions& options) {
  const Lengths lengths = {0, 1, 2, 3, 5, 9, 10, 11, 12, 40};
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const auto rows = draw_masks(lengths, options, RandomKey(seed));
    ASSERT_EQ(rows.size(), lengths.size());
    for (size_t r = 0; r < rows.size(); ++r) {
      const Lengths& row = rows[r];
      if (row.empty()) continue;
      EXPECT_LT(std::ssize(row), lengths[r]);
      EXPECT_TRUE(row.front() >= 0 && row.back() < lengths[r]);
      EXPECT_TRUE(std::ranges::adjacent_find(row, std::greater_equal()) == row.end());
    }
  }
}

TEST(MaskSpans, ShortRowsAreNeverWhollyMasked) {
  for (const Selection selection :
       {Selection::kStatic, Selection::kUniform, Selection::kNormal, Selection::kPoisson}) {
    for (const bool no_overlap : {false, true}) {
      for (const int64_t length : {1, 10}) {
        expect_proper_masks({.probability = 1,
                             .length = length,
                             .selection = selection,
                             .no_overlap = no_overlap,
                             .min_space = 0,
                             .min_spans = 2,
                             .same_count_per_row = false});
      }
    }
  }
}

TEST(MaskSpans, FollowFromTheKey) {
  const auto draw = [](uint64_t seed) {
    return draw_masks(Lengths{200, 150}, {.probability = 0.5}, RandomKey(seed));
  };
  EXPECT_EQ(draw(1), draw(1));
  EXPECT_NE(draw(1), draw(2));
}

TEST(MaskSpans, NoSpansMeansNoMask) {
  const std::vector<Lengths> none(2);
  EXPECT_EQ(draw_masks(Lengths{50, 40}, {.probability = 0, .min_spans = 2}, RandomKey(1)), none);
  EXPECT_EQ(draw_masks(Lengths{50, 50}, {.probability = 1e-12}, RandomKey(1)), none);
}

TEST(MaskOptions, HaveFairseqsKeysAndDefaults) {
  const config::Reader reader(config::parse_yaml("model: {}", "test.yaml"));
  config::Section model = reader.section("model");
  MaskOptions::declare(model);
  const json defaults = json::parse(read_file(testing::fixture("fairseq/defaults.json")));
  json expected;
  for (const auto& [key, entry] : defaults["model"]["wav2vec_ctc"].items()) {
    if (key.find("mask") != std::string::npos) expected[key] = entry["default"];
  }
  EXPECT_EQ(json::parse(config::to_json(reader.effective()))["model"], expected);
}

TEST(MaskOptions, FrameRulesLeaveChannelsAlone) {
  const MaskOptions options =
      read_options("{require_same_masks: false, mask_dropout: 0.5, mask_channel_length: 64}");
  const auto rules = [](const SpanOptions& spans) {
    return std::tuple(spans.length, spans.min_spans, spans.same_count_per_row, spans.dropout);
  };
  EXPECT_EQ(rules(options.time), std::tuple(10, 2, false, 0.5));
  EXPECT_EQ(rules(options.channel), std::tuple(64, 0, true, 0));
}

TEST(MaskOptions, RefuseAnEmptyUniformRange) {
  EXPECT_THAT(
      testing::user_error([] { read_options("{mask_selection: uniform, mask_other: 21}"); }),
      HasSubstr("model.mask_other is 21, above the longest 'uniform' span, 20"));
}

}  // namespace
}  // namespace fairtrain::data
