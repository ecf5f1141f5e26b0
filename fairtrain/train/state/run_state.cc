#include "fairtrain/train/state/run_state.h"

#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/checkpoint/summary.h"
#include "fairtrain/train/state/stored_run.h"

namespace fairtrain::train {
namespace {

using checkpoint::Node;

Node to_node(const Progress& progress) {
  const auto optional = [](std::optional<double> score) { return score ? Node(*score) : Node(); };
  return Node::Dict{{"updates", progress.updates},
                    {"seconds", progress.seconds},
                    {"epoch", progress.epoch},
                    {"counted", progress.applied},
                    {"reviewed", progress.settled},
                    {"best_saved", optional(progress.best_saved)},
                    {"best_seen", optional(progress.best_seen)},
                    {"validations_since_best", progress.validations_since_best}};
}

/// Leaves `value` alone if the entry is absent.
template <class T, class Value>
void read_entry(const Node& node, std::string_view key, Value& value) {
  if (const Node* entry = node.find(key)) value = entry->as<T>();
}

Node to_node(const Dictionaries& dictionaries) {
  Node::Dict all;
  for (const auto& [stream, dictionary] : dictionaries) {
    all.emplace_back(stream, Node::List(dictionary.symbols().begin(), dictionary.symbols().end()));
  }
  return all;
}

}  // namespace

RunState::RunState(Parts parts) : parts_(std::move(parts)) {
  if (parts_.validation.empty()) return;
  const Subset& scored = parts_.validation.front();
  // A sum, since the order of the rows does not change a score.
  uint64_t sum = 0;
  for (const data::Microbatch& microbatch : scored.microbatches) {
    for (const int64_t id : microbatch) {
      sum += RandomKey(scored.dataset->label_digest(id)).child(scored.dataset->sizes()[id]).bits();
    }
  }
  valid_digest_ = static_cast<int64_t>(sum);
}

bool RunState::scores_compare(const StartingPoint& start, const Node& run) const {
  const Node& progress = run.at("progress");
  if (progress.find("best_saved") == nullptr && progress.find("best_seen") == nullptr) return true;
  Node ours, content;
  ours.set("config", checkpoint::from_config(parts_.config));
  content.set("fairtrain", std::move(ours));
  const std::string then = checkpoint::RunSummary::of(start.content).score_meaning;
  const std::string now = checkpoint::RunSummary::of(content).score_meaning;
  if (then != now) {
    log::notice("the best score starts again: it was {}, and is now {}", then, now);
    return false;
  }
  const Node* digest = run.find("valid_digest");
  if (digest == nullptr || digest->as<int64_t>() == valid_digest_) return true;
  log::notice("the best score starts again: the utterances that are validated have changed");
  return false;
}

Node RunState::capture(const Progress& progress, bool with_optimizer) const {
  Node weights = parts_.optimizer.save_weights();
  Node run = Node::Dict{{"version", checkpoint::kFormatVersion},
                        {"config", checkpoint::from_config(parts_.config)},
                        {"dictionaries", to_node(parts_.task.dictionaries())},
                        {"progress", to_node(progress)},
                        {"data", parts_.data.save(progress.position)},
                        {"metrics_lines", parts_.reporter.metrics_lines()}};
  checkpoint::attach(parts_.model.attachments(), run);
  for (const Named& other : parts_.others) run.set(other.name, other.part.save());
  if (valid_digest_) run.set("valid_digest", *valid_digest_);
  if (with_optimizer) run.set("optimizer", parts_.optimizer.save());
  return Node::Dict{{"model", std::move(weights)}, {"fairtrain", std::move(run)}};
}

RunState::Restored RunState::restore(const Start& start, RandomKey key) {
  if (!start.point) return {};
  try {
    return restore_parts(start, key);
  } catch (const UserError& error) {
    throw UserError(
        {.what = fmt::format("the run in this checkpoint cannot be continued: {}",
                             error.problems().front().what),
         .where = start.point->file.string(),
         .fix = "to take its weights alone, name it in checkpoint.finetune_from_model"});
  }
}

RunState::Restored RunState::restore_parts(const Start& start, RandomKey key) {
  const Resets& resets = start.resets;
  Restored restored;
  if (resets.optimizer && resets.data) return restored;
  const Node run = stored_run(*start.point, parts_.model);
  const Node& stored = run.at("progress");
  Progress& progress = restored.progress;

  if (const Node* data = run.find("data"); data != nullptr && !resets.data) {
    progress.position = parts_.data.restore(*data, key);
    restored.rows_changed = parts_.data.rows_changed(*data);
    restored.epoch_restarts = restored.rows_changed && data->find("batches_done") != nullptr;
  }
  progress.epoch = progress.position.epoch;
  if (resets.optimizer) return restored;

  progress.updates = stored.at("updates").as<int64_t>();
  read_entry<double>(stored, "seconds", progress.seconds);
  if (!resets.data) {
    read_entry<int64_t>(stored, "epoch", progress.epoch);
    read_entry<bool>(stored, "counted", progress.applied);
    read_entry<bool>(stored, "reviewed", progress.settled);
  }
  if (start.from_own_folder) read_entry<int64_t>(run, "metrics_lines", restored.metrics_lines);
  for (const auto& [name, part, is_meter] : parts_.others) {
    const Node* state = run.find(name);
    if (state != nullptr && !(is_meter && resets.meters)) part.restore(*state);
  }
  if (const Node* optimizer = run.find("optimizer")) {
    parts_.optimizer.restore(*optimizer);
  } else {
    log::notice("{} has no optimizer state, so {} starts afresh", start.point->file.string(),
                parts_.optimizer.optimizer_name());
  }

  // A run that does not validate hands the best score on, with what it was measured on.
  if (!valid_digest_) read_entry<int64_t>(run, "valid_digest", valid_digest_);
  restored.ranks_anew = !scores_compare(*start.point, run);
  if (!restored.ranks_anew && !resets.meters) {
    read_entry<double>(stored, "best_saved", progress.best_saved);
    read_entry<double>(stored, "best_seen", progress.best_seen);
    read_entry<int64_t>(stored, "validations_since_best", progress.validations_since_best);
  }
  return restored;
}

}  // namespace fairtrain::train
