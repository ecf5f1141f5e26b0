#include <cstdio>

#include <unistd.h>

#include "fairtrain/app/commands.h"
#include "fairtrain/app/decode_command.h"
#include "fairtrain/app/generate_arguments.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/app/raw_text_model.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/inference/text_lines.h"

namespace fairtrain::app {
namespace {

void print_at_once(std::string_view text) {
  fmt::print("{}", text);
  if (std::fflush(stdout) != 0)
    throw RunError({.what = "cannot write the output", .fix = "check that the disk has room"});
}

void translate_subset(GenerateArguments given, const Catalog& catalog) {
  LoadRequest request = given.load_request();
  tasks::SentencePairs::Settings& settings = given.pairs;
  settings.folder = request.data_folder;
  settings.languages = settings.languages.completed_from(settings.folder);
  request.dictionaries = settings.languages.read_dictionaries(settings.folder);
  const inference::TextModels models(given.models, request, catalog);
  if (models.generators().empty())
    throw UserError(
        {"this model generates no text", given.models, "give it raw text, with --input FILE"});
  settings.max_source_positions =
      std::min(given.max_source_positions.value_or(1024), models.format().max_source_positions);
  settings.max_target_positions =
      std::min(settings.max_target_positions, models.format().max_target_positions);
  const tasks::SentencePairs pairs(settings, models.dictionaries());

  inference::SubsetTranslation& translation = given.translation;
  translation.search = decode::BeamOptions::read(given.search);
  // As in fairseq, the lines are decoded only on request.
  translation.speller.tokenizer =
      given.bpe.load(given.bpe.name.empty() ? std::nullopt : models.format().tokenizer);
  if (given.undoes_moses) translation.speller.moses_language = settings.languages.target;
  translation.to_terminal = given.results_folder.empty() && isatty(STDOUT_FILENO) != 0;
  if (given.results_folder.empty()) return translation.run(models, pairs, print_at_once);
  make_folders(given.results_folder);
  write_atomically(std::filesystem::path(given.results_folder) /
                       fmt::format("generate-{}.txt", translation.subset),
                   [&](const std::filesystem::path& partial) {
                     AppendFile file(partial);
                     translation.run(models, pairs,
                                     [&](std::string_view lines) { file.append(lines); });
                   });
}

void answer_lines(const GenerateArguments& given, const Catalog& catalog) {
  if (given.input != "-" && !std::filesystem::exists(given.input)) {
    throw UserError(
        {"the input does not exist", given.input, "name a file of text, or - for standard input"});
  }
  const RawTextModel model(given, catalog);
  const bool typed = given.input == "-" && isatty(STDIN_FILENO) != 0;
  inference::TextLines{given.input, given.translation.limits,
                       given.buffer_size.value_or(typed ? 1 : 2000), given.json,
                       isatty(STDOUT_FILENO) != 0}
      .run(model.make_encoder(), model.answerer(), print_at_once);
}

}  // namespace

int generate_command(const std::vector<std::string>& argv, const Catalog& catalog) {
  if (names_a_config(argv)) return decode_command(argv, catalog);
  const std::optional<GenerateArguments> given = GenerateArguments::parse(argv);
  if (!given) return 0;
  configure_libtorch();
  const Catalog all = with_plugins(catalog, given->user_dir);
  if (given->input.empty()) {
    translate_subset(*given, all);
  } else {
    answer_lines(*given, all);
  }
  return 0;
}

}  // namespace fairtrain::app
