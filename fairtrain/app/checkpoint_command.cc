#include <algorithm>

#include "fairtrain/app/checkpoint_info.h"
#include "fairtrain/app/commands.h"
#include "fairtrain/models/wav2vec2/convert/model_dictionary.h"
#include "fairtrain/app/model_output.h"
#include "fairtrain/inference/unset.h"
#include "fairtrain/base/command_line.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/checkpoint/summary.h"
#include "fairtrain/models/wav2vec2/convert/average.h"
#include "fairtrain/models/wav2vec2/convert/export.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

struct CheckpointArguments {
  std::string model;
  std::vector<std::string> models;
  std::string format;
  std::string out;
  int64_t last = inference::kUnset;
  int64_t best = inference::kUnset;
  bool json = false;
  bool overwrite = false;
};

/// checkpoint_best.pt and checkpoint_last.pt are often further names of a numbered file.
std::vector<fs::path> distinct_models(const std::vector<std::string>& names) {
  std::vector<fs::path> paths;
  for (const fs::path path : names) {
    const auto same = std::ranges::find_if(paths, [&](const fs::path& earlier) {
      std::error_code absent;
      return earlier == path || fs::equivalent(earlier, path, absent);
    });
    if (same == paths.end()) {
      paths.push_back(path);
    } else {
      log::notice("{} is the same file as {}, so it counts once", path.string(), same->string());
    }
  }
  if (names.size() < 2) {
    throw UserError({.what = "there is only one model to average",
                     .where = names.front(),
                     .fix = "name several, or a run's folder with --last N or --best N"});
  }
  return paths;
}

std::vector<fs::path> models_to_average(const CheckpointArguments& given) {
  const bool last = given.last != inference::kUnset, best = given.best != inference::kUnset;
  if (!last && !best) return distinct_models(given.models);
  const int64_t count = last ? given.last : given.best;
  if ((last && best) || given.models.size() != 1 || count < 1) {
    throw UserError({.what = "a run's checkpoints are chosen by its one folder, with either --last "
                             "or --best and a count of at least 1",
                     .fix = "for example: average checkpoints --best 5 --out average.pt"});
  }
  return checkpoint::choose_checkpoints(
      given.models.front(), last ? checkpoint::Choice::kLast : checkpoint::Choice::kBest, count);
}

void write_average(const CheckpointArguments& given) {
  prepare_output_file(given.out, given.overwrite);
  checkpoint::write(given.out, wav2vec2::average_models(models_to_average(given)));
}

void write_export(const CheckpointArguments& given) {
  const bool folder = given.format == "huggingface";
  if (!folder && given.format != "fairseq") {
    throw UserError({.what = fmt::format("unknown --format '{}'", given.format),
                     .fix = "use huggingface or fairseq"});
  }
  (folder ? prepare_output_folder : prepare_output_file)(given.out, given.overwrite);
  wav2vec2::Pretrained model = wav2vec2::read_pretrained(given.model);
  if (model.head) wav2vec2::name_symbols(model, {});
  model = wav2vec2::as_plain_model(std::move(model));
  if (!folder) return wav2vec2::export_fairseq(std::move(model), given.out);
  write_folder_atomically(given.out, [&](const fs::path& partial) {
    wav2vec2::export_hugging_face(std::move(model), partial);
  });
}

}  // namespace

int checkpoint_command(const std::vector<std::string>& argv) {
  constexpr auto kRequired = CommandLine::Need::kRequired;
  const std::string any_model =
      "A fairtrain or fairseq checkpoint, a Hugging Face folder, or hf://ORG/NAME.";
  CheckpointArguments given;
  CommandLine line("fairtrain-checkpoint", "Describes, averages and exports models.",
                   "fairtrain-checkpoint info hf://facebook/wav2vec2-base-960h\n"
                   "  fairtrain-checkpoint average checkpoints --best 5 --out average.pt\n"
                   "  fairtrain-checkpoint export average.pt --format huggingface --out my-model");

  CommandLine info = line.subcommand("info", "Checks that a model is whole, and describes it.");
  info.option("model", given.model, any_model, kRequired);
  info.flag("--json", given.json, "Print one JSON object.");

  CommandLine average = line.subcommand("average", "Writes the mean of several models' weights.");
  average.option("models", given.models, "Several models, or a run's checkpoint.save_dir.",
                 kRequired);
  average.option("--last", given.last, "Take so many of the folder's latest checkpoints.");
  average.option("--best", given.best, "Take so many with the best validation scores.");

  CommandLine exporting = line.subcommand("export", "Writes a model for transformers or fairseq.");
  exporting.option("model", given.model, any_model, kRequired);
  exporting.option("--format", given.format, "huggingface (a folder) or fairseq (a file).",
                   kRequired);

  for (CommandLine* writer : {&average, &exporting}) {
    writer->option("--out", given.out, "Where to write it.", kRequired);
    writer->flag("--overwrite", given.overwrite, "Replace --out if it exists.");
  }
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);

  if (info.chosen()) {
    const config::Value facts = inspect_model(given.model);
    fmt::print("{}", given.json ? to_json(facts) + "\n" : describe_model(facts));
    return 0;
  }
  (average.chosen() ? write_average : write_export)(given);
  log::info("wrote {}", given.out);
  return 0;
}

}  // namespace fairtrain::app
