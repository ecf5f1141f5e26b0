#include "fairtrain/checkpoint/running_average.h"

#include <regex>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"

namespace fairtrain::checkpoint {

namespace fs = std::filesystem;

namespace {

/// The optimizer's state for the tensor `name` of `model`; null if it was never trained. A tied
/// weight has its state under one of its names. A file stores a copy for each name, so only their
/// equal values show the tie.
const Node* state_of_weight(const std::string& name, const Node& model, const Node& states) {
  if (const Node* own = states.find(name)) return own;
  const auto& weight = model.at(name).as<at::Tensor>();
  for (const auto& [trained_name, state] : states.as<Node::Dict>()) {
    const auto& trained = model.at(trained_name).as<at::Tensor>();
    if (trained.dtype() == weight.dtype() && trained.equal(weight)) return &state;
  }
  return nullptr;
}

/// A checkpoint does not name its run, so only the stored options can tell two runs apart. Another
/// seed is refused. Other changes get a warning, since a resumed run may well have them.
void check_same_run(const config::Value& earlier, const config::Value& later) {
  const auto differs = [&](std::string_view key) {
    const config::Value *before = earlier.find(key), *after = later.find(key);
    return before != nullptr && after != nullptr && *before != *after;
  };
  if (differs("common.seed")) {
    throw UserError(
        {.what = fmt::format("these checkpoints seem to be of different runs: common.seed is {} "
                             "in the first, and {} in the second",
                             config::to_text(*earlier.find("common.seed")),
                             config::to_text(*later.find("common.seed"))),
         .where = fmt::format("{} and {}", earlier.origin(), later.origin()),
         .fix = "choose a span within one run, or add --use-averaged-model 0"});
  }
  std::vector<std::string> changed;
  for (const std::string& key : config::leaf_paths(later)) {
    const bool steers_training = key.starts_with("task.") || key.starts_with("criterion.") ||
                                 key.starts_with("optimization.") ||
                                 key.starts_with("optimizer.") ||
                                 key.starts_with("lr_scheduler.") || key == "dataset.train_subset";
    const bool limits_length =
        key.starts_with("optimization.max_") || key.starts_with("optimization.stop_");
    if (steers_training && !limits_length && differs(key)) changed.push_back(key);
  }
  if (changed.empty()) return;
  log::notice(
      "{} and {} differ in {}. The average is valid only if the second continues the run of the "
      "first",
      earlier.origin(), later.origin(), fmt::join(changed, ", "));
}

}  // namespace

void RunningAverage::refuse_absent(const ModelFiles& files) {
  throw UserError(
      {.what = "this checkpoint has no running average of its model",
       .where = files.source,
       .fix = "add --use-averaged-model 0, for the plain mean of the checkpoints; or train with "
              "optimization.average_period, and save the optimizer's state"});
}

RunningAverage RunningAverage::of_own_checkpoint(const ModelFiles& files) {
  const Node* state = files.content.find_path("fairtrain.optimizer.state");
  const Node* period = files.content.find_path("fairtrain.config.optimization.average_period");
  if (state == nullptr || period == nullptr || period->as<int64_t>() < 1) refuse_absent(files);
  if (!files.low_rank.tensors.empty())
    throw UserError({"the running average of LoRA's factors is not that of the weights",
                     files.source, "add --use-averaged-model 0"});

  const Node& model = files.content.at("model");
  Node::Dict weights;
  for (const auto& [name, weight] : model.as<Node::Dict>()) {
    if (const Node* slots = state_of_weight(name, model, *state))
      weights.emplace_back(name, slots->at(kSlot));
  }
  const int64_t updates = files.content.at("fairtrain").at("progress").at("updates").as<int64_t>();
  return {std::move(weights), updates - updates % period->as<int64_t>(), model,
          to_config(files.content.at("fairtrain").at("config"), files.source)};
}

void RunningAverage::apply_since(const RunningAverage& earlier, Node::Dict& model) const {
  check_same_run(earlier.options, options);
  if (updates <= earlier.updates) {
    throw UserError(
        {.what = fmt::format("the running average took no sample between these checkpoints: it "
                             "stands at update {} in one, and at {} in the other",
                             earlier.updates, updates),
         .fix = "raise --avg, or add --use-averaged-model 0"});
  }
  const double reach = static_cast<double>(updates) / (updates - earlier.updates);
  for (auto& [name, weight] : model) {
    const Node *last = weights.find(name), *first = earlier.weights.find(name);
    if (last == nullptr) continue;
    if (first == nullptr) first = earlier.model.find(name);
    at::Tensor mean = last->as<at::Tensor>().to(at::kDouble);
    if (first != nullptr) mean = first->as<at::Tensor>().to(at::kDouble).lerp(mean, reach);
    weight = mean.to(at::kFloat);
  }
}

std::optional<int64_t> number_of_save(const fs::path& file, bool by_updates) {
  static const std::regex of_updates(R"(checkpoint(-|_\d+_)(\d{1,15})\.pt)"),
      of_epochs(R"((epoch-|checkpoint)(\d{1,15})\.pt)");
  const std::string name = file.filename();
  std::smatch parts;
  if (!std::regex_match(name, parts, by_updates ? of_updates : of_epochs)) return std::nullopt;
  return std::stoll(parts[2]);
}

std::map<int64_t, fs::path> numbered_saves(const fs::path& folder, bool by_updates) {
  std::map<int64_t, fs::path> saves;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    const std::optional<int64_t> number = number_of_save(name, by_updates);
    if (!number) continue;
    // If fairtrain continued an icefall run, both may have saved this number. fairtrain's file,
    // which has no dash, is newer.
    fs::path& known = saves[*number];
    if (known.empty() || name.find('-') == std::string::npos) known = entry.path();
  }
  return saves;
}

std::vector<fs::path> AveragedSpan::files_in(const fs::path& folder, bool ends_only) const {
  const std::map<int64_t, fs::path> saves = numbered_saves(folder, update.has_value());
  const auto refuse = [&](std::string what) {
    return UserError({.what = std::move(what),
                      .where = folder.string(),
                      .fix = "give the run's folder of checkpoints, and an --avg that reaches no "
                             "further back than they do"});
  };
  std::vector<fs::path> files;
  if (update) {
    const uint64_t needed = static_cast<uint64_t>(count) + (ends_only ? 1 : 0);
    for (auto save = saves.begin(); save != saves.upper_bound(*update); ++save)
      files.push_back(save->second);
    if (files.size() < needed)
      throw refuse(fmt::format("{} saves by updates are needed, and there are {} up to update {}",
                               needed, files.size(), *update));
    files.erase(files.begin(), files.end() - static_cast<int64_t>(needed));
    return ends_only ? std::vector{files.front(), files.back()} : files;
  }
  const int64_t last = epoch.value_or(saves.empty() ? 1 : saves.rbegin()->first);
  if (last < count)
    throw refuse(
        fmt::format("--avg {} reaches back before the first epoch, from epoch {}", count, last));
  const int64_t before = last - count;
  for (int64_t number = ends_only ? before : before + 1; number <= last;
       number += ends_only ? count : 1) {
    if (number == 0) continue;
    if (!saves.contains(number))
      throw refuse(fmt::format("there is neither checkpoint{0}.pt nor epoch-{0}.pt", number));
    files.push_back(saves.at(number));
  }
  return files;
}

}  // namespace fairtrain::checkpoint
