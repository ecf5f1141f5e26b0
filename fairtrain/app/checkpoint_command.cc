#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/app/checkpoint_info.h"
#include "fairtrain/app/commands.h"
#include "fairtrain/app/model_card.h"
#include "fairtrain/app/model_output.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/base/command_line.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/flag_choice.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/checkpoint/summary.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/inference/device.h"
#include "fairtrain/inference/transcriber.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

struct CheckpointArguments {
  std::string model;
  std::vector<std::string> models;
  std::string format;
  std::string out;
  std::optional<int64_t> last;
  std::optional<int64_t> best;
  std::optional<int64_t> epoch;
  std::optional<int64_t> update;
  std::optional<int64_t> span;
  std::string use_running_average;
  std::string language_model;
  std::optional<double> lm_weight;
  std::optional<double> word_score;
  bool json = false;
  bool overwrite = false;
};

/// checkpoint_best.pt and checkpoint_last.pt are often copies of a numbered file.
std::vector<fs::path> distinct_models(const std::vector<std::string>& names) {
  std::vector<fs::path> paths;
  for (const fs::path path : names) {
    const auto same = std::ranges::find_if(paths, [&](const fs::path& earlier) {
      std::error_code absent;
      return earlier == path || fs::equivalent(earlier, path, absent) || same_bytes(earlier, path);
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

/// The folder with the checkpoints, given either that or the run's folder.
fs::path save_folder(const fs::path& given) {
  std::error_code absent;
  return fs::is_directory(given / "checkpoints", absent) ? given / "checkpoints" : given;
}

std::vector<fs::path> models_to_average(const CheckpointArguments& given) {
  const bool last = given.last.has_value(), best = given.best.has_value();
  if (!last && !best) return distinct_models(given.models);
  const int64_t count = given.last.value_or(given.best.value_or(0));
  if ((last && best) || given.models.size() != 1 || count < 1) {
    throw UserError({.what = "a run's checkpoints are chosen by its one folder, with either --last "
                             "or --best and a count of at least 1",
                     .fix = "for example: average checkpoints --best 5 --out average.pt"});
  }
  return checkpoint::choose_checkpoints(
      save_folder(given.models.front()),
      last ? checkpoint::Choice::kLast : checkpoint::Choice::kBest, count);
}

std::vector<fs::path> files_of_span(const CheckpointArguments& given, bool ends_only) {
  if (given.span.value_or(0) < 1 || given.models.size() != 1 || given.last || given.best ||
      (given.epoch && given.update)) {
    throw UserError({.what = "a span of a run is chosen by its one folder, an --avg of at least 1, "
                             "and --epoch or --iter",
                     .fix = "for example: average exp --epoch 30 --avg 9 --out average.pt"});
  }
  return checkpoint::AveragedSpan{given.epoch, given.update, given.span.value_or(1)}.files_in(
      save_folder(given.models.front()), ends_only);
}

void write_average(const CheckpointArguments& given, const Catalog& catalog) {
  prepare_output_file(given.out, given.overwrite);
  const bool by_span =
      given.span || given.epoch || given.update || !given.use_running_average.empty();
  const bool running =
      by_span && flag_choice<int>("--use-averaged-model", lower_case(given.use_running_average),
                                  {"1", "0", "true", "false"}) %
                         2 ==
                     0;
  std::vector<checkpoint::RunningAverage> averages;
  const auto read = [&](const fs::path& path) {
    const FoundModel model = catalog.find_model(path);
    if (running) averages.push_back(model.family.running_average(model.files));
    return model.family.bare_model(model.files);
  };
  checkpoint::Node mean = checkpoint::average_models(
      by_span ? files_of_span(given, running) : models_to_average(given), read);
  if (running) {
    auto weights = mean.at("model").as<checkpoint::Node::Dict>();
    averages.back().apply_since(
        averages.size() > 1 ? averages.front() : checkpoint::RunningAverage(), weights);
    mean.set("model", std::move(weights));
  }
  checkpoint::write(given.out, mean);
}

/// The formats of these exporters, each once, as in "a, b or c".
std::string list_formats(const std::vector<Exporter>& exporters) {
  std::vector<std::string> formats;
  for (const Exporter& exporter : exporters) {
    if (std::ranges::count(formats, exporter.format) == 0) formats.push_back(exporter.format);
  }
  if (formats.size() < 2) return formats.empty() ? "none" : formats.front();
  return fmt::format("{} or {}", fmt::join(formats.begin(), formats.end() - 1, ", "),
                     formats.back());
}

/// Checks --format and --out, before a model is read or downloaded for nothing.
void prepare_export(const CheckpointArguments& given, const Catalog& catalog) {
  std::vector<Exporter> all;
  for (const auto& family : catalog.families) {
    std::ranges::copy(family->exporters(), std::back_inserter(all));
  }
  const auto found = std::ranges::find(all, given.format, &Exporter::format);
  if (found == all.end()) {
    throw UserError({.what = fmt::format("unknown --format '{}'", given.format),
                     .fix = fmt::format("use {}", list_formats(all))});
  }
  if (found->writes_folder) {
    prepare_output_folder(given.out, given.overwrite);
  } else {
    prepare_output_file(given.out, given.overwrite);
  }
}

/// The search whose language model goes into the export, if any.
std::optional<decode::SearchOptions> exported_search(const CheckpointArguments& given) {
  const auto text = [](std::optional<double> number) {
    return number ? fmt::to_string(*number) : "";
  };
  return inference::TranscriberFlags{.language_model = given.language_model,
                                     .lm_weights = text(given.lm_weight),
                                     .word_scores = text(given.word_score)}
      .search();
}

void write_export(const CheckpointArguments& given, const Catalog& catalog) {
  const std::optional<decode::SearchOptions> search = exported_search(given);
  prepare_export(given, catalog);
  const FoundModel model = catalog.find_model(given.model);
  const std::vector<Exporter> exporters = model.family.exporters();
  const auto exporter = std::ranges::find(exporters, given.format, &Exporter::format);
  if (exporter == exporters.end()) {
    throw UserError({.what = fmt::format("models of {} cannot be exported as {}",
                                         model.family.name(), given.format),
                     .where = given.model,
                     .fix = fmt::format("their formats are: {}", list_formats(exporters))});
  }
  if (search && !exporter->add_language_model) {
    throw UserError({"this export has no place for a language model", given.model,
                     "--lm is for a CTC model of speech, with --format huggingface"});
  }
  if (!exporter->writes_folder) return exporter->write(model.files, given.out);
  write_folder_atomically(given.out, [&](const fs::path& partial) {
    exporter->write(model.files, partial);
    std::string flags;
    if (search) {
      flags = fmt::format("--lm {} --lm-weight={} --word-score={}",
                          exporter->add_language_model(*search, partial), search->weights.lm_weight,
                          search->weights.word_score);
    }
    write_model_card(model.files, partial, flags);
  });
}

}  // namespace

int checkpoint_command(const std::vector<std::string>& argv, const Catalog& builtin) {
  constexpr auto kRequired = CommandLine::Need::kRequired;

  CheckpointArguments given;
  CommandLine line("fairtrain-checkpoint", "Describes, averages and exports models.",
                   "fairtrain-checkpoint info hf://facebook/wav2vec2-base-960h\n"
                   "  fairtrain-checkpoint average checkpoints --best 5 --out average.pt\n"
                   "  fairtrain-checkpoint export average.pt --format huggingface --out my-model");

  CommandLine info = line.subcommand("info", "Checks that a model is whole, and describes it.");
  info.option("model", given.model, inference::kModelHelp, kRequired);
  info.flag("--json", given.json, "Print one JSON object.");

  CommandLine average = line.subcommand("average", "Writes the mean of several models' weights.");
  average.option("models", given.models,
                 "Several models, a run's folder, or its checkpoint.save_dir.", kRequired);
  average.option("--last", given.last, "Take so many of the folder's latest checkpoints.");
  average.option("--best", given.best, "Take so many with the best validation scores.");

  average.option("--avg", given.span,
                 "As in icefall: take so many epochs, or with --iter saves by updates.");
  average.option("--epoch", given.epoch,
                 "The last of those epochs. By default the folder's latest.");
  average.option("--iter", given.update, "The update at which those saves end.");
  average.option("--use-averaged-model", given.use_running_average,
                 "With --avg: 1 (the default) takes the run's running average over that span, and "
                 "0 the checkpoints' plain mean.");

  CommandLine exporting =
      line.subcommand("export", "Writes a model for transformers, fairseq or icefall.");
  exporting.option("model", given.model, inference::kModelHelp, kRequired);
  exporting.option("--format", given.format,
                   "A folder: huggingface, or peft for LoRA alone. Or a file: fairseq, adapter for "
                   "one of MMS's languages, icefall, or tokens for icefall's tokens.txt.",
                   kRequired);

  exporting.option("--lm", given.language_model,
                   "With huggingface: add this n-gram model, for transformers' pipeline.");
  exporting.option("--lm-weight", given.lm_weight, "Its weight, as for fairtrain-eval.");
  exporting.option("--word-score", given.word_score, "The score of a word, as for fairtrain-eval.");
  for (CommandLine* writer : {&average, &exporting}) {
    writer->option("--out", given.out, "Where to write it.", kRequired);
    writer->flag("--overwrite", given.overwrite, "Replace --out if it exists.");
  }
  std::string user_dir;
  for (CommandLine* each : {&info, &average, &exporting}) declare_user_dir(*each, user_dir);
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);
  const Catalog catalog = with_plugins(builtin, user_dir);

  if (info.chosen()) {
    const config::Value facts = inspect_model(given.model, catalog);
    fmt::print("{}", given.json ? printable_json(to_json(facts)) + "\n"
                                : printable(describe_model(facts), "\n"));
    return 0;
  }
  if (average.chosen()) {
    write_average(given, catalog);
  } else {
    write_export(given, catalog);
  }
  log::info("wrote {}", given.out);
  return 0;
}

}  // namespace fairtrain::app
