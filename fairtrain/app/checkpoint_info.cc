#include "fairtrain/app/checkpoint_info.h"

#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/machine.h"
#include "fairtrain/checkpoint/element_type.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/checkpoint/summary.h"
#include "fairtrain/hub/hub.h"
#include "fairtrain/models/wav2vec2/convert/export.h"
#include "fairtrain/models/wav2vec2/convert/hugging_face_folder.h"
#include "fairtrain/models/wav2vec2/convert/transfer.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;
using checkpoint::Node;
using config::Value;

template <class T>
Node known(const std::optional<T>& value) {
  return value ? Node(*value) : Node();
}

Node list_of(const std::vector<std::string>& texts) {
  return texts.empty() ? Node() : Node::List(texts.begin(), texts.end());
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

void add_problem(Node& facts, const UserError& error) {
  facts.set("supported", false);
  facts.set("problem", error.problems().front().what);
}

/// Adds what is known only of a model that we can run, or else why we cannot.
void add_model(Node& facts, const std::function<wav2vec2::Pretrained()>& read) {
  try {
    const wav2vec2::Pretrained model = read();
    facts.set("model", wav2vec2::fairseq_model_name(model));
    facts.set("architecture",
              checkpoint::from_config(wav2vec2::shape_of(model).encoder.architecture.to_config()));
    facts.set("normalize", known(model.normalize));
    facts.set("sample_rate", known(model.sample_rate));
    if (model.head) {
      facts.set("outputs", model.head->weight.size(0));
      facts.set("symbols", list_of(model.head->symbols));
      facts.set("post_process", known(model.post_process));
    }
    wav2vec2::without_pretraining_parts(model);
    facts.set("supported", true);
  } catch (const UserError& error) {
    add_problem(facts, error);
  }
}

void add_file(Node& facts, const fs::path& file) {
  const Node content = checkpoint::read(file);
  const bool fairseq = content.find("cfg") != nullptr || content.find("args") != nullptr;
  const Node* ours = content.find("fairtrain");
  facts.set("format", ours != nullptr ? "fairtrain" : fairseq ? "fairseq" : "tensors");
  for (const auto& [fact, key] :
       {std::pair{"format_version", "version"}, {"averaged", "averaged"}}) {
    if (ours != nullptr && ours->find(key) != nullptr) facts.set(fact, ours->at(key));
  }
  Census census{.bytes = static_cast<int64_t>(fs::file_size(file))};
  census.count(content.find("model") != nullptr ? content.at("model") : content);
  census.add_to(facts);

  const auto run = checkpoint::RunSummary::of(content);
  facts.set("model", known(run.model_name));
  facts.set("updates", known(run.updates));
  facts.set("epoch", known(run.epoch));
  facts.set("optimizer_state", run.has_optimizer);
  facts.set("best_metric", run.best_score ? Node(run.metric) : Node());
  facts.set("best_score", known(run.best_score));
  add_model(facts, [&] { return wav2vec2::pretrained_from(content, file); });
}

void add_folder(Node& facts, const fs::path& folder) {
  facts.set("format", "huggingface");
  facts.set("folder", folder.string());
  facts.set("optimizer_state", false);
  facts.set("model", wav2vec2::hugging_face_model_type(folder));
}

void add_folder_weights(Node& facts, const fs::path& folder) {
  Census census;
  for (const fs::path& file : wav2vec2::hugging_face_weight_files(folder)) {
    census.count(checkpoint::read(file));
    census.bytes += static_cast<int64_t>(fs::file_size(file));
  }
  census.add_to(facts);
  add_model(facts, [&] { return wav2vec2::read_pretrained(folder); });
}

void add_download(Node& facts, const std::string& address) {
  fs::path folder;
  try {
    folder = wav2vec2::download_hugging_face(
        address, [&](const fs::path& with_config) { add_folder(facts, with_config); });
  } catch (const UserError& error) {
    if (facts.find("format") == nullptr) throw;
    return add_problem(facts, error);
  }
  add_folder_weights(facts, folder);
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

Value inspect_model(const fs::path& path) {
  Node facts = Node::Dict{{"source", path.string()}};
  for (const char* key :
       {"folder",      "format",     "format_version",  "model",       "supported",   "problem",
        "bytes",       "tensors",    "parameters",      "dtypes",      "updates",     "epoch",
        "best_metric", "best_score", "optimizer_state", "averaged",    "sample_rate", "normalize",
        "outputs",     "symbols",    "post_process",    "architecture"}) {
    facts.set(key, Node());
  }
  std::error_code error;
  if (hub::is_address(path.native())) {
    add_download(facts, path.native());
  } else if (fs::is_directory(path, error)) {
    add_folder(facts, path);
    add_folder_weights(facts, path);
  } else {
    add_file(facts, path);
  }
  return checkpoint::to_config(facts, "");
}

std::string describe_model(const Value& facts) {
  std::string text;
  for (const auto& [key, value] : *facts.get<Value::Map>()) {
    if (value.get<Value::Map>() != nullptr) {
      text += describe_model(value);
    } else if (!value.is_null()) {
      text += fmt::format("{:<25}{}\n", key, in_words(key, value));
    }
  }
  return text;
}

}  // namespace fairtrain::app
