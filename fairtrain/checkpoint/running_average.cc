#include "fairtrain/checkpoint/running_average.h"

#include <regex>

#include "fairtrain/base/error.h"

namespace fairtrain::checkpoint {

namespace fs = std::filesystem;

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

  // A tied weight has its state under one of its names, and the same storage under all.
  const Node& model = files.content.at("model");
  std::map<const void*, Node> by_place;
  for (const auto& [name, slots] : state->as<Node::Dict>())
    by_place[model.at(name).as<at::Tensor>().data_ptr()] = slots.at(kSlot);
  Node::Dict weights;
  for (const auto& [name, weight] : model.as<Node::Dict>()) {
    const auto found = by_place.find(weight.as<at::Tensor>().data_ptr());
    if (found != by_place.end()) weights.emplace_back(name, found->second);
  }
  const int64_t updates = files.content.at("fairtrain").at("progress").at("updates").as<int64_t>();
  return {std::move(weights), updates - updates % period->as<int64_t>(), model};
}

void RunningAverage::apply_since(const RunningAverage& earlier, Node::Dict& model) const {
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
    // Where a run of icefall's was carried on, fairtrain's file is the later one.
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
    const int64_t needed = count + (ends_only ? 1 : 0);
    for (auto save = saves.begin(); save != saves.upper_bound(*update); ++save)
      files.push_back(save->second);
    if (std::ssize(files) < needed)
      throw refuse(fmt::format("{} saves by updates are needed, and there are {} up to update {}",
                               needed, files.size(), *update));
    files.erase(files.begin(), files.end() - needed);
    return ends_only ? std::vector{files.front(), files.back()} : files;
  }
  const int64_t last = epoch.value_or(saves.empty() ? 1 : saves.rbegin()->first),
                before = last - count;
  if (before < 0)
    throw refuse(
        fmt::format("--avg {} reaches back before the first epoch, from epoch {}", count, last));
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
