#include "fairtrain/train/monitor.h"

#include <algorithm>
#include <cmath>

#include "fairtrain/base/log.h"

namespace fairtrain::train {
namespace {

using checkpoint::Node;
using report::Record;

Node to_node(const report::Totals& totals) {
  Node::Dict sums;
  for (const auto& [name, amount] : totals.sums()) sums.emplace_back(name, amount);
  return sums;
}

report::Totals to_totals(const Node& node) {
  report::Totals totals;
  for (const auto& [name, amount] : node.as<Node::Dict>()) totals.add(name, amount.number());
  return totals;
}

void add_skipped(const report::Totals& totals, Record& record) {
  if (totals[kSkipped] > 0) record.add("skipped", static_cast<int64_t>(totals[kSkipped]));
}

}  // namespace

void Monitor::count(const Outcome& outcome, double seconds) {
  report::Totals totals;
  if (outcome.applied) {
    totals = outcome.totals;
    totals.add("updates", 1);
    totals.add("gnorm", outcome.gradient_norm);
    totals.add("clipped", outcome.clipped ? 1 : 0);
  } else {
    totals.add(kSkipped, outcome.totals[kSkipped]);
  }
  totals.add("seconds", seconds);
  interval_ += totals;
  epoch_ += totals;
}

Record Monitor::training_record(const report::Totals& totals, const Progress& progress) const {
  const double updates = totals["updates"], seconds = totals["seconds"];
  Record record{.updates = progress.updates, .epoch = progress.epoch};
  parts_.scoring.criterion().summarize(totals, updates, record);
  record.add("wps", totals["ntokens"] / seconds, 1);
  record.add("ups", updates / seconds, 2);
  record.add("wpb", totals["ntokens"] / updates, 1);
  record.add("bsz", totals["nsentences"] / updates, 1);
  add_skipped(totals, record);
  record.add("num_updates", progress.updates);
  record.add("lr", parts_.schedule.rate(progress.updates, progress.epoch));
  record.add("gnorm", totals["gnorm"] / updates, 3);
  if (clips_) record.add("clip", 100 * totals["clipped"] / updates, 1);
  if (parts_.scaler.dynamic()) record.add("loss_scale", parts_.scaler.scale(), 4);
  record.add("train_wall", seconds, 0);
  record.add("wall", progress.seconds, 0);
  record.add(parts_.unit.key + "_per_second", totals[parts_.unit.key] / seconds, 1);
  record.add("data_wait_percent", 100 * totals[kDataSeconds] / seconds, 1);
  return record;
}

void Monitor::report_interval(const Progress& progress, const data::PlannedUpdate& update) {
  const report::Totals totals = std::exchange(interval_, {});
  Record record = training_record(totals, progress);
  record.kind = Record::Kind::kInterval;
  record.split = "train_inner";
  record.update_in_epoch = update.number_in_epoch;
  record.updates_per_epoch = update.updates_in_epoch;
  record.seconds_left = parts_.reporter.seconds_left();
  parts_.reporter.report(record);
  watch_for_collapse(totals, progress.updates);
}

void Monitor::watch_for_collapse(const report::Totals& totals, int64_t updates) {
  constexpr int64_t kQuietUpdates = 1000;
  if (updates < quiet_until_) return;
  const std::string collapse = parts_.scoring.criterion().collapse_warning(totals, updates);
  if (collapse.empty()) return;
  log::notice("at update {}, {}", updates, collapse);
  quiet_until_ = updates + kQuietUpdates;
}

void Monitor::report_epoch(const Progress& progress) {
  const report::Totals totals = progress.epoch_ended() ? std::exchange(epoch_, {}) : epoch_;
  if (totals["updates"] == 0) return;
  Record record = training_record(totals, progress);
  record.kind = Record::Kind::kEpoch;
  record.split = "train";
  if (progress.epoch_ended()) {
    parts_.reporter.report(record);
  } else {
    parts_.reporter.print(record);
  }
}

std::optional<double> Monitor::report_validations(const Progress& progress,
                                                  const std::vector<Validation>& validations) {
  std::optional<double> first_score;
  for (const Validation& validation : validations) {
    const report::Totals& totals = validation.totals;
    Record record{.kind = Record::Kind::kValidation,
                  .split = validation.subset,
                  .updates = progress.updates,
                  .epoch = progress.epoch,
                  .examples = validation.examples};
    parts_.scoring.summarize(totals, validation.batches, record);
    record.add("wps", totals["ntokens"] / validation.seconds, 1);
    record.add("wpb", totals["ntokens"] / validation.batches, 1);
    record.add("bsz", totals["nsentences"] / validation.batches, 1);
    add_skipped(totals, record);
    record.add("num_updates", progress.updates);

    const std::optional<double> score = record.find(ranking_.metric);
    if (&validation == &validations.front()) {
      const std::string collapse =
          parts_.scoring.criterion().collapse_warning(totals, progress.updates);
      if (!collapse.empty()) {
        log::notice("the model of update {} is not ranked, since {}", progress.updates, collapse);
        record.details.push_back({"collapsed", 1});
      } else if (score && std::isfinite(*score)) {
        first_score = score;
      } else {
        log::notice("the validation gave no finite '{}', so it cannot rank this model",
                    ranking_.metric);
      }
      if (const auto& best = progress.best_saved) {
        record.add("best_" + ranking_.metric,
                   first_score && ranking_.better(*score, *best) ? *score : *best, 3);
      }
    }
    parts_.reporter.report(record);
  }
  if (!validations.empty() && should_have_learned(progress)) {
    const std::string trouble =
        parts_.scoring.criterion().stall_warning(validations.front().totals);
    if (!trouble.empty()) {
      log::notice("at update {}, well past the warm-up and any freeze, {}", progress.updates,
                  trouble);
    }
  }
  return first_score;
}

bool Monitor::should_have_learned(const Progress& progress) const {
  constexpr int64_t kGraceUpdates = 1000;
  const int64_t then = progress.updates - kGraceUpdates;
  const auto rate = [&](int64_t updates) { return parts_.schedule.rate(updates, progress.epoch); };
  if (then < 0 || rate(then + 1) > rate(then)) return false;
  return std::ranges::none_of(parts_.parameters.leaves(), [&](const Parameters::Leaf& leaf) {
    return leaf.first_update > then;
  });
}

void Monitor::show_progress(const Progress& progress, double share_done) {
  parts_.reporter.show_progress(progress.epoch, progress.updates, share_done);
}

Node Monitor::save() const {
  return Node::Dict{{"interval", to_node(interval_)}, {"epoch", to_node(epoch_)}};
}

void Monitor::restore(const Node& state) {
  interval_ = to_totals(state.at("interval"));
  epoch_ = to_totals(state.at("epoch"));
}

}  // namespace fairtrain::train
