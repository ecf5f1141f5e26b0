#include "fairtrain/app/model_card.h"

#include <array>
#include <map>

#include <fmt/ranges.h>

#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/random.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/base/version.h"
#include "fairtrain/checkpoint/summary.h"
#include "fairtrain/hub/settings.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;
using checkpoint::RunSummary;
using config::Value;

constexpr std::string_view kSealStart = "<!-- Written by fairtrain: ";

/// A last line from which an edit can be told.
std::string seal_of(std::string_view card) {
  return fmt::format("{}{:016x} -->\n", kSealStart, RandomKey(0).child(card).bits());
}

/// A block that shows `text` as it is, whatever Markdown or HTML it holds.
std::string fenced(std::string_view text, std::string_view language) {
  std::string fence = "```";
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fmt::format("{0}{1}\n{2}\n{0}\n", fence, language, printable(trim(text), "\n"));
}

/// Takes out what is unset, and the folders of the user's machine.
void make_publishable(Value& value) {
  if (auto* entries = value.get<Value::Map>()) {
    std::erase_if(*entries, [](const auto& entry) { return entry.second.is_null(); });
    for (auto& entry : *entries) make_publishable(entry.second);
  } else if (auto* items = value.get<Value::List>()) {
    std::ranges::for_each(*items, make_publishable);
  } else if (auto* text = value.get<std::string>();
             text != nullptr && text->find('/') != std::string::npos &&
             !text->starts_with("hf://") && !text->starts_with('<')) {
    const fs::path path(*text);
    *text = (path.has_filename() ? path : path.parent_path()).filename();
  }
}

/// The options that decide a run's results; null if the model came without any.
Value recipe_of(const checkpoint::ModelFiles& source) {
  const checkpoint::Node* stored = source.content.find_path("fairtrain.config");
  if (stored == nullptr) stored = source.content.find("cfg");
  Value recipe;
  if (stored == nullptr) return recipe;
  const Value all = checkpoint::to_config(*stored, "");
  for (const char* key :
       {"common.seed", "common.fp16", "common.bf16", "distributed_training.distributed_world_size",
        "task", "dataset", "criterion", "optimization", "optimizer", "lr_scheduler", "model"}) {
    if (const Value* found = all.find(key)) recipe.set(key, *found);
  }
  make_publishable(recipe);
  return recipe;
}

/// What the folder's architecture is for, in the Hub's words; empty if it has no such word.
std::string pipeline_of(const fs::path& folder) {
  const auto names =
      hub::Settings(folder / "config.json").get<std::vector<std::string>>("architectures", {});
  const std::string name = names.empty() ? "" : names.front();
  const bool hears = is_file(folder / "preprocessor_config.json");
  if (name.ends_with("ForCTC")) return "automatic-speech-recognition";
  if (name.ends_with("ForSequenceClassification"))
    return hears ? "audio-classification" : "text-classification";
  if (name.ends_with("ForMaskedLM")) return "fill-mask";
  return name.ends_with("Model") ? "feature-extraction" : "";
}

std::string front_matter(const checkpoint::ModelFiles& source, const fs::path& folder) {
  Value facts(Value::Map{
      {"library_name", Value(is_file(folder / "adapter_config.json") ? "peft" : "transformers")},
      {"tags", Value(Value::List{Value("fairtrain")})}});
  if (const std::string pipeline = pipeline_of(folder); !pipeline.empty())
    facts.put("pipeline_tag", Value(pipeline));
  std::vector<std::string> starts = {source.source};
  for (const char* key :
       {"fairtrain.config.model.w2v_path", "fairtrain.config.checkpoint.restore_file",
        "fairtrain.config.checkpoint.finetune_from_model"}) {
    const checkpoint::Node* found = source.content.find_path(key);
    if (found != nullptr && found->get<std::string>() != nullptr)
      starts.push_back(*found->get<std::string>());
  }
  for (const std::string& start : starts) {
    if (start.starts_with("hf://"))
      facts.put("base_model", Value(start.substr(5, start.find_first_of("@:", 5) - 5)));
  }
  return "---\n" + to_yaml(facts) + "---\n";
}

/// A line for each subset on which the run validated these very weights.
std::string logged_scores(const fs::path& metrics, const RunSummary& run) {
  constexpr auto kScores =
      std::to_array<std::string_view>({"loss", "wer", "cer", "uer", "bleu", "accuracy", "ppl"});
  std::map<std::string, std::string> lines;
  if (!is_file(metrics) || !run.updates) return "";
  for_each_line(metrics, [&](std::string_view line, int64_t /*number*/) {
    auto row = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!row.is_object() || row["num_updates"] != *run.updates || !row["split"].is_string()) return;
    const auto subset = row["split"].get<std::string>();
    if (subset == "train" || subset == "train_inner") return;
    std::vector<std::string> scores;
    for (const auto& item : row.items()) {
      if (item.value().is_number() &&
          (item.key() == run.metric || std::ranges::count(kScores, item.key()) > 0)) {
        scores.push_back(fmt::format("{} {:.2f}", item.key(), item.value().get<double>()));
      }
    }
    lines[subset] = fmt::format("{}: {}\n", subset, fmt::join(scores, ", "));
  });
  std::string text;
  for (const auto& line : lines) text += line.second;
  return text;
}

std::string scores_of(const checkpoint::ModelFiles& source) {
  if (const checkpoint::Node* averaged = source.content.find_path("fairtrain.averaged")) {
    return fmt::format(
        "These weights are an average over {} checkpoints, and have not been scored.\n",
        averaged->as<checkpoint::Node::List>().size());
  }
  const RunSummary run = RunSummary::of(source.content);
  const std::string when =
      run.updates ? fmt::format("These are the weights after {} updates. ", *run.updates) : "";
  if (const std::string logged = logged_scores(source.path.parent_path() / "metrics.jsonl", run);
      !logged.empty()) {
    return when + "Their scores in validation, with error rates in percent:\n\n" +
           fenced(logged, "text");
  }
  if (const std::optional<double> score = run.score ? run.score : run.best_score) {
    return when +
           (run.score
                ? "Their score in validation:"
                : "The run's best validation until then, which may be that of earlier weights:") +
           "\n\n" +
           fenced(fmt::format("{}: {} {:.2f}", run.valid_subset, run.metric, *score), "text");
  }
  return when + "No score was stored with the model.\n";
}

}  // namespace

void write_model_card(const checkpoint::ModelFiles& source, const fs::path& folder,
                      const std::string& decoding_flags) {
  const Value recipe = recipe_of(source);
  std::string card = front_matter(source, folder);
  card += fmt::format("\n# Model card\n\nExported by fairtrain {}.\n\n## Scores\n\n{}", version(),
                      scores_of(source));
  if (!decoding_flags.empty()) {
    card +=
        "\n## Language model\n\ntransformers uses it if `pyctcdecode` and `kenlm` are installed. "
        "With fairtrain, in this folder:\n\n" +
        fenced(fmt::format("fairtrain-transcribe . speech.wav {}", decoding_flags), "sh");
  }
  card += "\n## Recipe\n\n";
  card += recipe.is_null()
              ? "No recipe was stored with the model.\n"
              : "The options are fairseq's and fairtrain's. Paths are cut to their last part.\n\n" +
                    fenced(to_yaml(recipe), "yaml");
  card += '\n';
  write_file(folder / kModelCard, card + seal_of(card));
}

bool is_unedited_card(const fs::path& file) {
  const std::string card = read_file(file);
  const size_t seal = card.rfind(kSealStart);
  return seal != std::string::npos && card.substr(seal) == seal_of(card.substr(0, seal));
}

}  // namespace fairtrain::app
