#include "fairtrain/checkpoint/summary.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <nlohmann/json.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/checkpoint/outline.h"

namespace fairtrain::checkpoint {
namespace {

namespace fs = std::filesystem;
using Paths = std::initializer_list<std::string>;

template <class T>
std::optional<T> first_of(const Node& content, Paths paths) {
  for (const std::string& path : paths) {
    const Node* found = content.find_path(path);
    if (found != nullptr && found->get<T>() != nullptr) return *found->get<T>();
  }
  return std::nullopt;
}

/// An option of the run: ours, fairseq's, or from the flat table that fairseq had until late 2020.
template <class T>
std::optional<T> option(const Node& content, std::string_view group, std::string_view key) {
  return first_of<T>(content, {fmt::format("fairtrain.config.{}.{}", group, key),
                               fmt::format("cfg.{}.{}", group, key), fmt::format("args.{}", key)});
}

std::string meaning_of_scores(const RunSummary& run, const Node& content) {
  std::string meaning = fmt::format("the {} {} on '{}'", run.maximize ? "highest" : "lowest",
                                    run.metric, run.valid_subset);
  if (run.metric.ends_with("loss") &&
      option<bool>(content, "optimization", "sentence_avg").value_or(false)) {
    meaning += ", per utterance";
  }
  if (run.metric.ends_with("wer") || run.metric.ends_with("cer")) {
    const std::string joining =
        option<std::string>(content, "criterion", "post_process").value_or("letter");
    if (joining != "letter") meaning += fmt::format(", with post_process={}", joining);
    if (!run.metric.starts_with("raw_") &&
        option<std::string>(content, "criterion", "wer_kenlm_model")) {
      meaning += ", with a language model";
    }
  }
  return meaning;
}

struct Candidate {
  fs::path file;
  RunSummary run;
};

/// The folder's checkpoints, by update count. If several files have one count, any will do.
std::map<int64_t, Candidate> checkpoints_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("checkpoint") && name.ends_with(".pt")) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  std::map<int64_t, Candidate> found;
  for (const fs::path& file : files) {
    RunSummary run = RunSummary::of(read_outline(file));
    if (const std::optional<int64_t> updates = run.updates) {
      found.try_emplace(*updates, Candidate{file, std::move(run)});
    } else {
      log::notice("{} is left out, since no run saved it", file.string());
    }
  }
  return found;
}

void add_logged_scores(const fs::path& metrics, std::map<int64_t, Candidate>& candidates) {
  if (!fs::exists(metrics)) return;
  for_each_line(metrics, [&](std::string_view line, int64_t /*number*/) {
    auto row = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!row.is_object() || !row["num_updates"].is_number_integer()) return;
    const auto found = candidates.find(row["num_updates"].get<int64_t>());
    if (found == candidates.end()) return;
    RunSummary& run = found->second.run;
    if (row["split"] == run.valid_subset && row[run.metric].is_number()) {
      run.score = row[run.metric].get<double>();
    }
  });
}

}  // namespace

RunSummary RunSummary::of(const Node& content) {
  const std::string subsets =
      option<std::string>(content, "dataset", "valid_subset").value_or("valid");
  RunSummary run{
      .model_name = option<std::string>(content, "model", "_name"),
      .updates = first_of<int64_t>(content, {"fairtrain.progress.updates"}),
      .epoch = first_of<int64_t>(content,
                                 {"fairtrain.progress.epoch", "extra_state.train_iterator.epoch"}),
      .has_optimizer = content.find_path("fairtrain.optimizer") != nullptr ||
                       content.find("last_optimizer_state") != nullptr,
      .metric =
          option<std::string>(content, "checkpoint", "best_checkpoint_metric").value_or("loss"),
      .maximize =
          option<bool>(content, "checkpoint", "maximize_best_checkpoint_metric").value_or(false),
      .best_score =
          first_of<double>(content, {"fairtrain.progress.best_saved", "extra_state.best"}),
      .score = first_of<double>(content, {"extra_state.val_loss"}),
      .valid_subset = std::string(trim(split_at(subsets, ',').front()))};
  run.score_meaning = meaning_of_scores(run, content);
  if (!run.model_name) run.model_name = option<std::string>(content, "model", "arch");
  const Node* history = content.find("optimizer_history");
  const auto* stages = history != nullptr ? history->get<Node::List>() : nullptr;
  if (stages != nullptr && !stages->empty()) {
    run.updates = first_of<int64_t>(stages->back(), {"num_updates"});
  }
  return run;
}

std::vector<fs::path> choose_checkpoints(const fs::path& folder, Choice choice, int64_t count) {
  if (!fs::is_directory(folder)) {
    throw UserError({.what = "this is not a folder",
                     .where = folder.string(),
                     .fix = "give a run's checkpoint.save_dir"});
  }
  const bool best = choice == Choice::kBest;
  std::map<int64_t, Candidate> by_update = checkpoints_in(folder);
  if (best) add_logged_scores(folder / "metrics.jsonl", by_update);

  std::vector<const Candidate*> ranked;
  for (auto entry = by_update.rbegin(); entry != by_update.rend(); ++entry) {
    const std::optional<double>& score = entry->second.run.score;
    if (!best || (score && !std::isnan(*score))) ranked.push_back(&entry->second);
  }
  if (best && !ranked.empty()) {
    const std::string latest = ranked.front()->run.score_meaning;
    const size_t unlike = std::erase_if(
        ranked, [&](const Candidate* candidate) { return candidate->run.score_meaning != latest; });
    if (unlike > 0) {
      log::notice("{} checkpoints are left out, since they were not ranked by {}", unlike, latest);
    }
    std::ranges::stable_sort(ranked, {}, [](const Candidate* candidate) {
      return candidate->run.maximize ? -*candidate->run.score : *candidate->run.score;
    });
  }
  std::vector<fs::path> files;
  files.reserve(ranked.size());
  for (const Candidate* candidate : ranked) files.push_back(candidate->file);
  if (std::ssize(files) < count) {
    throw UserError(
        {.what = fmt::format("{} checkpoints were asked for, but the folder has {} different "
                             "one{}{}",
                             count, files.size(), files.size() == 1 ? "" : "s",
                             best ? " with a validation score" : ""),
         .where = folder.string(),
         .fix = fmt::format("give the run's checkpoint.save_dir and ask for fewer, or train with "
                            "checkpoint.{}={}",
                            best ? "keep_best_checkpoints"
                                 : "no_epoch_checkpoints=false checkpoint.keep_last_epochs",
                            count)});
  }
  files.resize(count);
  return files;
}

}  // namespace fairtrain::checkpoint
