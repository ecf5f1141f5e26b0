// fairtrain-eval and fairtrain-transcribe.

#include <algorithm>
#include <cstdio>
#include <functional>

#include <fmt/ranges.h>

#include "fairtrain/app/commands.h"
#include "fairtrain/app/recognizer.h"
#include "fairtrain/base/command_line.h"
#include "fairtrain/base/log.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/tasks/waveforms.h"
#include "fairtrain/text/error_rate.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

constexpr auto kRequired = CommandLine::Need::kRequired;
constexpr const char* kModelHelp = "A fairtrain or fairseq checkpoint, or a Hugging Face folder.";
constexpr const char* kCpuHelp = "Use the CPU even if there is a GPU.";

/// Transcribes items 0 to count - 1 a batch at a time, and hands over each text in order. An item
/// for which `read` gives nothing is passed over.
void transcribe_each(const Recognizer& recognizer, int64_t count,
                     const std::function<std::optional<std::vector<float>>(int64_t)>& read,
                     const std::function<void(int64_t, const std::string&)>& take) {
  for (int64_t next = 0; next < count;) {
    std::vector<int64_t> items;
    std::vector<std::vector<float>> waveforms;
    for (int64_t samples = 0; next < count && samples < recognizer.batch_samples(); ++next) {
      std::optional<std::vector<float>> waveform = read(next);
      if (!waveform) continue;
      samples += std::ssize(*waveform);
      items.push_back(next);
      waveforms.push_back(std::move(*waveform));
    }
    const std::vector<std::string> texts = recognizer.transcribe(std::move(waveforms));
    for (size_t i = 0; i < items.size(); ++i) take(items[i], texts[i]);
  }
}

/// The words of SUBSET.wrd, or without that file those that SUBSET.ltr spells.
std::vector<std::string> read_references(const fs::path& folder, const std::string& subset,
                                         const data::Manifest& manifest) {
  const fs::path words = folder / (subset + ".wrd"), letters = folder / (subset + ".ltr");
  const bool spelled = !fs::exists(words) && fs::exists(letters);
  std::vector<std::string> references = data::read_labels(spelled ? letters : words, manifest);
  for (std::string& line : references) {
    if (spelled) {
      std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\t'; });
      std::ranges::replace(line, '|', ' ');
    }
    line = fmt::format("{}", fmt::join(text::split_fields(line), " "));
  }
  return references;
}

}  // namespace

int eval_command(const std::vector<std::string>& argv) {
  std::string model, folder, subset;
  bool json = false, cpu = false;
  CommandLine line("fairtrain-eval", "Scores a fine-tuned model on a subset, decoding greedily.",
                   "fairtrain-eval checkpoints/checkpoint_best.pt --data /data/manifests "
                   "--subset dev");
  line.option("model", model, kModelHelp, kRequired);
  line.option("--data", folder, "The folder with SUBSET.tsv and SUBSET.wrd.", kRequired);
  line.option("--subset", subset, "The manifest's name, less '.tsv'.", kRequired);
  line.flag("--json", json, "Print one JSON object, with rates in percent.");
  line.flag("--cpu", cpu, kCpuHelp);
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);

  data::Manifest manifest = data::Manifest::read(data::find_manifest(folder, subset, "--subset"));
  const std::vector<std::string> references = read_references(folder, subset, manifest);
  if (std::ranges::all_of(references, &std::string::empty)) {
    throw UserError({.what = fmt::format("every transcript of '{}' is empty", subset),
                     .where = folder,
                     .fix = "fairtrain-transcribe needs no transcripts"});
  }
  const Recognizer recognizer(model, cpu ? at::Device(at::kCPU) : best_device(), folder);
  manifest.audit(recognizer.audio_input().sample_rate);

  text::ErrorCount words, characters;
  {
    report::ProgressBar bar;
    transcribe_each(
        recognizer, manifest.size(),
        [&](int64_t row) {
          bar.show(subset, static_cast<double>(row) / manifest.size());
          return tasks::read_waveform(manifest.audio_path(row), recognizer.audio_input());
        },
        [&](int64_t row, const std::string& text) {
          words += text::word_errors(text, references[row]);
          characters += text::character_errors(text, references[row]);
        });
  }

  if (json) {
    using config::Value;
    fmt::print("{}\n", to_json(Value(Value::Map{{"wer", Value(words.percent())},
                                                {"cer", Value(characters.percent())},
                                                {"utterances", Value(manifest.size())}})));
  } else {
    fmt::print("WER {:.2f}% ({} errors in {} words), CER {:.2f}%, {} utterances\n", words.percent(),
               words.errors, words.total, characters.percent(), manifest.size());
  }
  return 0;
}

int transcribe_command(const std::vector<std::string>& argv) {
  std::string model;
  std::vector<std::string> files;
  bool cpu = false;
  CommandLine line("fairtrain-transcribe", "Prints PATH<TAB>TEXT for each audio file.",
                   "fairtrain-transcribe checkpoints/checkpoint_best.pt first.wav second.flac");
  line.option("model", model, kModelHelp, kRequired);
  line.option("audio", files, "Audio files, at any rate.", kRequired);
  line.flag("--cpu", cpu, kCpuHelp);
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);

  const Recognizer recognizer(model, cpu ? at::Device(at::kCPU) : best_device());
  // One bad file does not cost the others their transcripts.
  std::vector<Problem> problems;
  transcribe_each(
      recognizer, std::ssize(files),
      [&](int64_t i) -> std::optional<std::vector<float>> {
        try {
          return tasks::read_waveform(files[i], recognizer.audio_input());
        } catch (const UserError& error) {
          problems.push_back(error.problems().front());
          return std::nullopt;
        }
      },
      [&](int64_t i, const std::string& text) {
        fmt::print("{}\t{}\n", files[i], text);
        std::fflush(stdout);
      });
  if (!problems.empty()) throw UserError::all(std::move(problems));
  return 0;
}

}  // namespace fairtrain::app
