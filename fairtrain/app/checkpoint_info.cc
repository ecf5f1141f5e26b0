#include "fairtrain/app/checkpoint_info.h"

#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/machine.h"
#include "fairtrain/checkpoint/element_type.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/checkpoint/summary.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/hub/model_folder.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;
using config::Value;

template <class T>
Node known(const std::optional<T>& value) {
  return value ? Node(*value) : Node();
}

struct Census {
  int64_t bytes = 0;
  int64_t tensors = 0;
  int64_t parameters = 0;
  std::set<std::string> dtypes;

  void count(const Node& node) {
    if (const auto* entries = node.get<Node::Dict>()) {
      for (const auto& entry : *entries) count(entry.second);
    } else if (const auto* tensor = node.get<at::Tensor>()) {
      ++tensors;
      parameters += tensor->numel();
      dtypes.emplace(checkpoint::element_type(tensor->scalar_type()).torch);
    }
  }

  void add_to(Node& facts) const {
    facts.set("bytes", bytes);
    facts.set("tensors", tensors);
    facts.set("parameters", parameters);
    facts.set("dtypes", Node::List(dtypes.begin(), dtypes.end()));
  }
};

void add_file(Node& facts, const ModelFiles& files) {
  const Node& content = files.content;
  const bool fairseq = content.find("cfg") != nullptr || content.find("args") != nullptr;
  const Node* ours = content.find("fairtrain");
  facts.set("format", ours != nullptr ? "fairtrain" : fairseq ? "fairseq" : "tensors");
  for (const auto& [fact, key] :
       {std::pair{"format_version", "version"}, {"averaged", "averaged"}}) {
    if (ours != nullptr && ours->find(key) != nullptr) facts.set(fact, ours->at(key));
  }
  Census census{.bytes = static_cast<int64_t>(fs::file_size(files.path))};
  census.count(content.find("model") != nullptr ? content.at("model") : content);
  census.add_to(facts);

  const auto run = checkpoint::RunSummary::of(content);
  facts.set("model", known(run.model_name));
  facts.set("updates", known(run.updates));
  facts.set("epoch", known(run.epoch));
  facts.set("optimizer_state", run.has_optimizer);
  facts.set("best_metric", run.best_score ? Node(run.metric) : Node());
  facts.set("best_score", known(run.best_score));
}

void add_folder(Node& facts, const ModelFiles& files) {
  facts.set("format", "huggingface");
  facts.set("folder", files.path.string());
  facts.set("optimizer_state", false);
  facts.set("model", known(files.type));
}

void add_folder_weights(Node& facts, const fs::path& folder) {
  Census census;
  for (const fs::path& file : hub::weight_files(folder)) {
    census.count(checkpoint::read(file));
    census.bytes += static_cast<int64_t>(fs::file_size(file));
  }
  census.add_to(facts);
}

void add_model(Node& facts, const std::string& source, const Catalog& catalog) {
  // Once the files are known to be a model, what is wrong with it is reported among the facts, not
  // thrown.
  bool is_model = false;
  try {
    const ModelFiles files = ModelFiles::open(source, [&](const ModelFiles& with_config) {
      add_folder(facts, with_config);
      is_model = true;
      return catalog.family_of(with_config).files_to_fetch(with_config);
    });
    is_model = false;
    if (files.is_folder) {
      add_folder(facts, files);
      add_folder_weights(facts, files.path);
    } else {
      add_file(facts, files);
    }
    is_model = true;
    catalog.family_of(files).describe(files, facts);
    facts.set("supported", true);
  } catch (const UserError& error) {
    if (!is_model) throw;
    facts.set("supported", false);
    facts.set("problem", error.problems().front().what);
  }
}

std::string in_words(std::string_view key, const Value& value) {
  constexpr size_t kShownSymbols = 60;
  if (key == "bytes")
    return fmt::format("{} ({})", to_text(value), describe_bytes(*value.get<int64_t>()));
  if (const auto* flag = value.get<bool>()) return *flag ? "yes" : "no";
  const auto* items = value.get<Value::List>();
  if (items == nullptr) return to_text(value);
  std::vector<std::string> words;
  for (const Value& item : *items) {
    if (words.size() == kShownSymbols) {
      words.push_back(fmt::format("... and {} more", items->size() - kShownSymbols));
      break;
    }
    words.push_back(to_text(item));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace

Value inspect_model(const std::string& source, const Catalog& catalog) {
  Node facts = Node::Dict{{"source", source}};
  for (const char* key :
       {"folder",      "format",     "format_version",  "model",       "supported",   "problem",
        "bytes",       "tensors",    "parameters",      "dtypes",      "updates",     "epoch",
        "best_metric", "best_score", "optimizer_state", "averaged",    "sample_rate", "normalize",
        "outputs",     "symbols",    "post_process",    "architecture"}) {
    facts.set(key, Node());
  }
  add_model(facts, source, catalog);
  return checkpoint::to_config(facts, "");
}

std::string describe_model(const Value& facts) {
  std::string text;
  for (const auto& [key, value] : *facts.get<Value::Map>()) {
    if (value.get<Value::Map>() != nullptr) {
      text += describe_model(value);
    } else if (!value.is_null()) {
      text += fmt::format("{:<24} {}\n", key, in_words(key, value));
    }
  }
  return text;
}

}  // namespace fairtrain::app
