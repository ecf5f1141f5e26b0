#include "tests/stand_in/tiny_runs.h"

#include <sstream>

#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "tests/stand_in/corpus.h"

namespace fairtrain::stand_in {

TinyRuns::TinyRuns(int64_t hop) {
  std::vector<int64_t> lengths;
  for (int64_t i = 0; i < 2 * kMicrobatches * kUpdates; ++i)
    lengths.push_back(hop * (450 - 17 * i) / 10);
  write_corpus(folder_, "train", lengths, 5 * hop);
  write_corpus(folder_, "valid", {lengths[1], lengths[8]}, 5 * hop);
}

WatchedRun TinyRuns::train(const std::string& name, const Overrides& overrides, at::Device device,
                           Arithmetic arithmetic) const {
  return watch_run({.config_dir = testing::source_path("tests/stand_in"),
                    .config_name = "tiny",
                    .overrides = overrides + Overrides{"task.data=" + folder_.path().string()}},
                   device, folder_.path() / name, arithmetic);
}

std::map<std::string, double> TinyRuns::results(const std::string& name) const {
  std::map<std::string, double> found;
  std::istringstream lines(read_file(folder_.path() / name / "checkpoints/metrics.jsonl"));
  for (std::string line; std::getline(lines, line);) {
    const nlohmann::json row = nlohmann::json::parse(line);
    for (const char* key : {"loss", "gnorm"}) {
      if (row["split"] == "train" || !row.contains(key)) continue;
      found[fmt::format("{} {} at update {}", row["split"].get<std::string>(), key,
                        row["num_updates"].get<int>())] = row[key];
    }
  }
  return found;
}

void TinyRuns::expect_same_results(const std::string& name, const std::string& expected,
                                   double tolerance, std::string_view only) const {
  const std::map<std::string, double> ours = results(name), theirs = results(expected);
  ASSERT_EQ(theirs.size(), 2 * kUpdates + 1);
  for (const auto& [key, value] : theirs) {
    if (key.find(only) == std::string::npos) continue;
    EXPECT_NEAR(ours.at(key), value, tolerance * value) << key;
  }
}

std::vector<std::string> waits_in(const WatchedRun& run,
                                  const std::function<bool(const Stage&)>& includes) {
  std::vector<std::string> causes;
  for (const Wait& wait : run.journal.waits) {
    if (includes(wait.stage)) causes.push_back(wait.cause);
  }
  return causes;
}

std::vector<std::string> waits_in_update(const WatchedRun& run, int64_t updates_done) {
  return waits_in(run, [&](const Stage& stage) { return is_in_update(stage, updates_done); });
}

}  // namespace fairtrain::stand_in
