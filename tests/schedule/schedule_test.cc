#include "fairtrain/schedule/schedule.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "tests/support/files.h"

namespace fairtrain::schedule {
namespace {

using nlohmann::json;
using testing::fixture;
using ::testing::HasSubstr;

/// Relative. Both sides compute in doubles, in another order, and 1 + cos(x) loses three digits.
constexpr double kTolerance = 1e-12;

/// Builds the schedule of a config that has the groups `optimization` and `lr_scheduler`.
std::unique_ptr<Schedule> build(const std::string& yaml) {
  const config::Value tree = config::parse_yaml(yaml, "test.yaml");
  config::Section optimization = config::Reader(tree).section("optimization");
  const Horizon horizon{.lr = optimization.option<std::vector<double>>("lr", {}, ""),
                        .max_update = optimization.option<int64_t>("max_update", 0, "")};
  const config::Reader reader(
      config::Value(config::Value::Map{{"lr_scheduler", *tree.find("lr_scheduler")}}));
  config::Section section = reader.section("lr_scheduler");
  const auto kinds = builtin_schedules();
  const auto kind =
      std::ranges::find(kinds, section.required<std::string>("_name", ""), &Kind::name);
  FT_CHECK(kind != kinds.end(), "no such schedule in {}", yaml);
  std::unique_ptr<Schedule> schedule = kind->declare(section, horizon);
  reader.finish();
  return schedule;
}

std::unique_ptr<Schedule> build(std::string_view options, std::string_view optimization) {
  return build(
      fmt::format("lr_scheduler: {{_name: {}}}\noptimization: {{{}}}", options, optimization));
}

std::string error(std::string_view options,
                  std::string_view optimization = "lr: [0.5], max_update: 100") {
  return testing::user_error([&] { build(options, optimization); });
}

TEST(Schedule, MatchesFairseqsTable) {
  const json table = json::parse(read_file(fixture("fairseq/tables/lr_schedules.json")));
  ASSERT_FALSE(table.empty());
  for (const json& row : table) {
    const auto schedule = build(row.dump());
    const auto rates = row["lr"].get<std::vector<double>>();
    for (int64_t done = 0; done < std::ssize(rates); ++done) {
      const int64_t epoch = done / row["updates_per_epoch"].get<int64_t>() + 1;
      EXPECT_NEAR(schedule->rate(done, epoch), rates[done], kTolerance * rates[done])
          << "after " << done << " updates of " << row["lr_scheduler"].dump();
    }
  }
}

TEST(Schedule, MatchesFairseqsRuns) {
  for (const char* name : {"clip_decay_accumulate", "freeze_tri_stage", "hubert_ctc", "resume"}) {
    const std::string stem = fixture("fairseq/trajectories") / name;
    const auto schedule = build(read_file(stem + ".yaml"));
    const json updates = json::parse(read_file(stem + ".json"))["updates"];
    ASSERT_FALSE(updates.empty());
    for (const json& update : updates) {
      // In these runs an epoch is one update.
      const int64_t number = update["update"];
      const double rate = update["lr"];
      EXPECT_NEAR(schedule->rate(number - 1, number), rate, kTolerance * rate) << name << number;
    }
  }
}

TEST(Schedule, HasFairseqsKeysAndDefaults) {
  const json defaults = json::parse(read_file(fixture("fairseq/defaults.json")))["lr_scheduler"];
  EXPECT_EQ(builtin_schedules().front().name, "fixed");
  for (const Kind& kind : builtin_schedules()) {
    if (kind.name == "eden") continue;  // It is icefall's, and compared with the Zipformer.
    const config::Reader reader(config::parse_yaml("lr_scheduler: {}", "test.yaml"));
    config::Section section = reader.section("lr_scheduler");
    kind.declare(section, {});
    // What fairseq interpolates is null here, so that a longer run is the same experiment.
    json expected;
    for (const auto& [key, entry] : defaults[kind.name].items()) {
      expected[key] = entry.value("default", json());
    }
    EXPECT_EQ(json::parse(config::to_json(reader.effective()))["lr_scheduler"], expected);
  }
}

TEST(Schedule, OwnKeysReplaceTheHorizon) {
  const auto schedule =
      build("tri_stage, lr: [2], max_update: 10, phase_ratio: [0, 0, 1], final_lr_scale: 0.25",
            "lr: [0.5], max_update: 1000");
  EXPECT_DOUBLE_EQ(schedule->rate(5, 1), 1);
}

TEST(Schedule, AcceptsARunTooShortForItsPhases) {
  for (const char* options :
       {"tri_stage, phase_ratio: [0.1, 0.4, 0.5]", "tri_stage, warmup_steps: 1",
        "polynomial_decay, warmup_updates: 1", "cosine, warmup_updates: 1"}) {
    const auto schedule = build(options, "lr: [0.5], max_update: 1");
    for (int64_t done = 0; done <= 2; ++done) {
      const double rate = schedule->rate(done, 1);
      EXPECT_TRUE(rate >= 0 && rate <= 0.5) << options << " gives " << rate;
    }
  }
}

TEST(Schedule, ExplainsOptionsThatDoNotFit) {
  EXPECT_THAT(error("fixed", "lr: []"), HasSubstr("learning rates is empty"));
  EXPECT_THAT(error("inverse_sqrt", "lr: [1, 2]"), HasSubstr("one learning rate, not 2"));
  EXPECT_THAT(error("inverse_sqrt, warmup_updates: 0"), HasSubstr("warmup_updates"));
  EXPECT_THAT(error("tri_stage, warmup_steps: 5"), HasSubstr("no decay phase"));
  EXPECT_THAT(error("tri_stage, phase_ratio: [0.5, 0.5]"), HasSubstr("is [0.5, 0.5], not three"));
  EXPECT_THAT(error("tri_stage, phase_ratio: [0.5, 0.5, 0.5]"), HasSubstr("add up to 1"));
  EXPECT_THAT(error("tri_stage, decay_steps: 5, final_lr_scale: 0"), HasSubstr("cannot reach"));
  EXPECT_THAT(error("polynomial_decay, force_anneal: 3"), HasSubstr("not supported"));
  EXPECT_THAT(error("cosine, min_lr: 1"), HasSubstr("not below the peak rate, 0.5"));
  for (const char* options : {"tri_stage, phase_ratio: [0, 0, 1]", "polynomial_decay", "cosine"}) {
    EXPECT_THAT(error(options, "lr: [0.5]"), HasSubstr("set optimization.max_update"));
  }
}

}  // namespace
}  // namespace fairtrain::schedule
