#include "fairtrain/models/wav2vec2/convert/average.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/core/batch.h"
#include "fairtrain/models/wav2vec2/architecture.h"
#include "fairtrain/models/wav2vec2/convert/export.h"

namespace fairtrain::wav2vec2 {
namespace {

using checkpoint::Node;

/// What must agree, each as a name and a value in words, the most telling first.
std::vector<std::pair<std::string, std::string>> facts_of(const Pretrained& model) {
  std::vector<std::pair<std::string, std::string>> facts = {
      {"the model", fairseq_model_name(model)},
      {"task.normalize", fmt::to_string(model.normalize.value_or(false))},
      {"task.sample_rate", fmt::to_string(model.sample_rate.value_or(16000))}};
  const config::Value shape = Architecture::read(model.architecture).to_config();
  for (const auto& [key, value] : *shape.get<config::Value::Map>()) {
    facts.emplace_back(key, to_json(value));
  }
  for (const auto& [which, head] :
       {std::pair{"the", model.head}, std::pair{"the second", model.second_head}}) {
    if (!head) continue;
    facts.emplace_back(fmt::format("{} dictionary's size", which),
                       fmt::to_string(head->weight.size(0)));
    for (size_t i = 0; i < head->symbols.size(); ++i) {
      facts.emplace_back(fmt::format("{} dictionary's symbol {}", which, i),
                         fmt::format("'{}'", head->symbols[i]));
    }
  }
  for (const auto& [name, tensor] : fairseq_weights(model)) {
    facts.emplace_back(fmt::format("the shape of '{}'", name),
                       fmt::format("{}", tensor.as<at::Tensor>().sizes().vec()));
  }
  return facts;
}

void require_alike(const Pretrained& first, const Pretrained& other) {
  const auto ours = facts_of(first), theirs = facts_of(other);
  const auto value = [](const auto& facts, const std::string& name) {
    const auto found = std::ranges::find(facts, name, &std::pair<std::string, std::string>::first);
    return found != facts.end() ? found->second : "absent";
  };
  for (const auto* facts : {&ours, &theirs}) {
    for (const auto& fact : *facts) {
      const std::string here = value(ours, fact.first), there = value(theirs, fact.first);
      if (here == there) continue;
      throw UserError({.what = fmt::format("these models cannot be averaged: {} is {} in the "
                                           "first, but {} in the second",
                                           fact.first, here, there),
                       .where = fmt::format("{} and {}", first.source, other.source),
                       .fix = "average checkpoints of one run, or of runs with the same starting "
                              "model and dictionary"});
    }
  }
}

/// Makes the mean of `count - 1` tensors that of `count`. Not in place: tensors may share storage.
void include(at::Tensor& mean, const at::Tensor& next, size_t count) {
  mean = mean.lerp(next, 1.0 / static_cast<double>(count));
}

Node config_of(const Pretrained& model) {
  const Node shape = checkpoint::from_config(Architecture::read(model.architecture).to_config());
  Node group = model.head ? Node::Dict{{"w2v_args", Node::Dict{{"model", shape}}}} : shape;
  group.set("_name", fairseq_model_name(model));
  const auto known = [](const auto& value) { return value ? Node(*value) : Node(); };
  return Node::Dict{{"model", std::move(group)},
                    {"task", Node::Dict{{"normalize", known(model.normalize)},
                                        {"sample_rate", known(model.sample_rate)},
                                        {"del_silence", model.drop_silence}}},
                    {"criterion", Node::Dict{{"post_process", known(model.post_process)}}}};
}

}  // namespace

Node average_models(const std::vector<std::filesystem::path>& paths) {
  Pretrained mean;
  Node::List names;
  for (const std::filesystem::path& path : paths) {
    log::info("reading {}", path.string());
    Pretrained next = read_pretrained(path);
    names.emplace_back(path.string());
    if (names.size() == 1) {
      mean = std::move(next);
      continue;
    }
    require_alike(mean, next);
    for (auto& [name, weight] : mean.weights) include(weight, next.weights.at(name), names.size());
    for (const auto head : {&Pretrained::head, &Pretrained::second_head}) {
      if (!(mean.*head)) continue;
      include((mean.*head)->weight, (next.*head)->weight, names.size());
      include((mean.*head)->bias, (next.*head)->bias, names.size());
    }
  }
  Node ours = Node::Dict{{"version", checkpoint::kFormatVersion},
                         {"config", config_of(mean)},
                         {"averaged", std::move(names)}};
  Node dictionaries = Node::Dict{};
  for (const auto& [stream, head] :
       {std::pair{kTarget, mean.head}, std::pair{kSecondTarget, mean.second_head}}) {
    if (!head || head->symbols.empty()) continue;
    dictionaries.set(std::string(stream), Node::List(head->symbols.begin(), head->symbols.end()));
  }
  ours.set("dictionaries", std::move(dictionaries));
  return Node::Dict{{"model", fairseq_weights(mean)}, {"fairtrain", std::move(ours)}};
}

}  // namespace fairtrain::wav2vec2
