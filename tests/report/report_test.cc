#include <cmath>

#include "fairtrain/base/files.h"
#include "fairtrain/report/formats.h"
#include "fairtrain/report/metrics_file.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/report/time_left.h"
#include "tests/support/files.h"

namespace fairtrain::report {
namespace {

Record example(Record::Kind kind, const std::string& split) {
  Record record{kind, split, 1200000, 3, 50, 200};
  record.add("loss", 512.31249, 3);
  record.add("num_updates", 1200000);
  record.add("lr", 3e-5);
  return record;
}

TEST(Formats, AreFairseqs) {
  const Record inner = example(Record::Kind::kInterval, "train_inner");
  EXPECT_EQ(json_line(inner), R"({"epoch": 3, "update": 2.25, "loss": "512.312", )"
                              R"("num_updates": "1200000", "lr": "3e-05"})");
  EXPECT_EQ(simple_line(inner),
            "epoch 003:     50 / 200 loss=512.312, num_updates=1200000, lr=3e-05");
  const Record valid = example(Record::Kind::kValidation, "dev");
  EXPECT_EQ(json_line(valid), R"({"epoch": 3, "dev_loss": "512.312", )"
                              R"("dev_num_updates": "1200000", "dev_lr": "3e-05"})");
  EXPECT_EQ(simple_line(valid),
            "epoch 003 | valid on 'dev' subset | loss 512.312 | num_updates 1200000 | lr 3e-05");
}

TEST(Formats, MetricsAreUnroundedAndAlwaysJson) {
  Record record = example(Record::Kind::kEpoch, "train");
  record.add("gnorm", INFINITY);
  EXPECT_EQ(metrics_line(record), R"({"split": "train", "num_updates": 1200000, "epoch": 3, )"
                                  R"("loss": 512.31249, "lr": 3e-05, "gnorm": null})");
}

TEST(MetricsFile, SetsAsideWhatCameAfterTheCheckpoint) {
  const testing::TempFolder folder;
  const auto file = folder.write("metrics.jsonl", "a\nb\nc\nhalf a li");
  EXPECT_EQ(MetricsFile(folder.path(), 2).lines(), 2);
  EXPECT_EQ(read_file(file), "a\nb\n");
  EXPECT_EQ(read_file(folder.path() / "metrics.superseded.jsonl"), "c\n");
  EXPECT_EQ(MetricsFile(folder.path(), 5).lines(), 2);
}

TEST(TimeLeft, FollowsThePaceSinceTheRunResumed) {
  using std::chrono::seconds;
  const Clock::time_point start;
  TimeLeft left;
  left.note(0.5, start);
  EXPECT_EQ(left.seconds(start), std::nullopt);
  left.note(0.625, start + seconds(10));
  EXPECT_EQ(left.seconds(start + seconds(10)), 30);
  EXPECT_EQ(left.seconds(start + seconds(14)), 26);
  EXPECT_EQ(left.seconds(start + seconds(99)), 0);
}

TEST(ClockTime, ShowsHoursOnlyIfThereAreAny) {
  EXPECT_EQ(clock_time(59.6), "1:00");
  EXPECT_EQ(clock_time(90061), "25:01:01");
}

}  // namespace
}  // namespace fairtrain::report
