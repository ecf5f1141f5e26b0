#include "fairtrain/checkpoint/average.h"

#include <algorithm>
#include <map>
#include <optional>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/format.h"

namespace fairtrain::checkpoint {
namespace {

BareModel::Facts all_facts(const BareModel& model) {
  BareModel::Facts facts = model.facts;
  for (const auto& [stream, stored] : model.dictionaries) {
    const Node::List& symbols = stored.as<Node::List>();
    const std::string which = model.dictionaries.size() > 1 ? fmt::format("the {}", stream) : "the";
    facts.emplace_back(which + " dictionary's size", fmt::to_string(symbols.size()));
    for (size_t i = 0; i < symbols.size(); ++i) {
      facts.emplace_back(fmt::format("{} dictionary's symbol {}", which, i),
                         fmt::format("'{}'", symbols[i].as<std::string>()));
    }
  }
  for (const auto& [name, tensor] : model.weights) {
    facts.emplace_back(fmt::format("the shape of '{}'", name),
                       fmt::format("{}", tensor.as<at::Tensor>().sizes().vec()));
  }
  return facts;
}

void require_alike(const BareModel& first, const BareModel& second, const std::string& where) {
  const BareModel::Facts ours = all_facts(first), theirs = all_facts(second);
  using ByName = std::map<std::string, std::string>;
  const ByName in_first(ours.begin(), ours.end()), in_second(theirs.begin(), theirs.end());
  const auto value = [](const ByName& facts, const std::string& name) {
    return facts.contains(name) ? facts.at(name) : "absent";
  };
  for (const auto* facts : {&ours, &theirs}) {
    for (const auto& fact : *facts) {
      const std::string here = value(in_first, fact.first), there = value(in_second, fact.first);
      if (here == there) continue;
      throw UserError({.what = fmt::format("these models cannot be averaged: {} is {} in the "
                                           "first, but {} in the second",
                                           fact.first, here, there),
                       .where = where,
                       .fix = "average checkpoints of one run, or of runs with the same starting "
                              "model and dictionary"});
    }
  }
}

/// Turns the mean of `count - 1` models' weights into that of `count`.
void add_to_mean(Node::Dict& mean, const Node& next, size_t count) {
  for (auto& [name, weight] : mean) {
    const auto& so_far = weight.as<at::Tensor>();
    if (!so_far.is_floating_point()) continue;
    // Not in place, since tensors may share storage.
    weight = so_far.lerp(next.at(name).as<at::Tensor>(), 1.0 / static_cast<double>(count));
  }
}

}  // namespace

BareModel BareModel::of_own_checkpoint(const ModelFiles& files) {
  const Node* ours = fairtrain_part(files.content, files.path);
  if (ours == nullptr) {
    throw UserError({.what = "models of this type can be averaged only if fairtrain wrote them",
                     .where = files.source});
  }
  BareModel model{.weights = files.content.at("model").as<Node::Dict>(),
                  .config = ours->at("config"),
                  .dictionaries = ours->at("dictionaries").as<Node::Dict>(),
                  .attachments = stored_attachments(files.content)};
  for (const auto& [key, value] : model.config.at("model").as<Node::Dict>()) {
    model.facts.emplace_back("model." + key, to_json(to_config(value, "")));
  }
  return model;
}

Node average_models(const std::vector<std::filesystem::path>& paths,
                    const std::function<BareModel(const std::filesystem::path&)>& read) {
  BareModel mean;
  Node::List names;
  for (const std::filesystem::path& path : paths) {
    log::info("reading {}", path.string());
    BareModel next = read(path);
    names.emplace_back(path.string());
    if (names.size() == 1) {
      mean = std::move(next);
      continue;
    }
    // icefall's checkpoints have no dictionary, while those of a fairtrain run that continues them
    // do.
    if (mean.dictionaries.empty()) mean.dictionaries = next.dictionaries;
    if (next.dictionaries.empty()) next.dictionaries = mean.dictionaries;
    require_alike(mean, next, fmt::format("{} and {}", paths.front().string(), path.string()));
    add_to_mean(mean.weights, std::move(next.weights), names.size());
  }
  Node ours = Node::Dict{{"version", kFormatVersion},
                         {"config", std::move(mean.config)},
                         {"averaged", std::move(names)},
                         {"dictionaries", std::move(mean.dictionaries)}};
  attach(mean.attachments, ours);
  return Node::Dict{{"model", std::move(mean.weights)}, {"fairtrain", std::move(ours)}};
}

}  // namespace fairtrain::checkpoint
