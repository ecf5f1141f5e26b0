#include "fairtrain/compare/run.h"

#include <algorithm>
#include <array>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/compare/options.h"
#include "fairtrain/compare/status.h"

namespace fairtrain::compare {
namespace {

bool higher_is_better(std::string_view metric) {
  constexpr auto kWords = std::to_array<std::string_view>({"accuracy", "bleu", "correct"});
  return std::ranges::any_of(kWords, [&](auto word) { return metric.find(word) != metric.npos; });
}

Score configured_score(const config::Value& options) {
  const std::string subsets = option_text(options, "dataset.valid_subset", "valid");
  const config::Value* maximize = options.find("checkpoint.maximize_best_checkpoint_metric");
  return {.metric = option_text(options, "checkpoint.best_checkpoint_metric", "loss"),
          .subset = std::string(trim(split_at(subsets, ',').front())),
          .maximize = maximize != nullptr && *maximize == config::Value(true)};
}

/// The score of a run without a config. After its first save, a run logs best_METRIC.
Score logged_score(const History& history) {
  constexpr std::string_view kBest = "best_";
  Score score{.metric = "loss", .subset = "valid"};
  if (history.subsets.empty()) return score;
  score.subset = history.subsets.front();
  for (const auto& [name, curve] : history.splits.at(score.subset)) {
    if (name.starts_with(kBest)) score.metric = name.substr(kBest.size());
  }
  score.maximize = higher_is_better(score.metric);
  return score;
}

Score with_choice(Score score, const ScoreChoice& choice) {
  if (!choice.subset.empty()) score.subset = choice.subset;
  if (!choice.metric.empty() && choice.metric != score.metric) {
    score.metric = choice.metric;
    score.maximize = higher_is_better(choice.metric);
  }
  score.maximize |= choice.maximize;
  return score;
}

void report_damage(const History& history, const std::filesystem::path& file) {
  if (history.damaged_lines.empty()) return;
  const std::string place = fmt::format("{}:{}", file.string(), history.damaged_lines.front());
  if (history.splits.empty()) {
    throw UserError({.what = "no line is a JSON object with a 'split' and a numeric 'num_updates'",
                     .where = place,
                     .fix = "name only folders that fairtrain-train wrote"});
  }
  const size_t others = history.damaged_lines.size() - 1;
  log::notice("left out the damaged line {}{}", place,
              others > 0 ? fmt::format(", and {} more", others) : "");
}

}  // namespace

Run Run::read(RunFiles files, const ScoreChoice& choice) {
  const History history = History::read(files.save_folder);
  report_damage(history, files.save_folder / kMetricsName);
  if (!is_file(files.folder / kConfigName)) {
    log::notice("the options of {} are unknown, since it has no {}", files.folder.string(),
                kConfigName);
  }
  const RunLog log = RunLog::read(files.folder);
  const Score score = with_choice(
      files.options.is_null() ? logged_score(history) : configured_score(files.options), choice);
  const Standing standing = standing_of(history, log, score);

  Run run{.folder = files.folder.string(),
          .options = std::move(files.options),
          .status = std::string(status_of(files.save_folder, history, log, standing)),
          .updates = history.updates,
          .score = score,
          .best = standing.best,
          .subsets = {history.subsets.begin(), history.subsets.end()},
          .sketches = sketches_of(history)};
  if (choice.metric.empty() && score.metric == "loss") {
    run.loss_of = option_text(run.options, "criterion._name");
  }
  for (const std::string& subset : history.subsets) {
    for (const auto& [metric, curve] : history.splits.at(subset)) run.metrics.insert(metric);
  }
  return run;
}

}  // namespace fairtrain::compare
