#include <cstdio>

#include <unistd.h>

#include "fairtrain/app/commands.h"
#include "fairtrain/app/decode_command.h"
#include "fairtrain/app/generate_arguments.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/inference/device.h"
#include "fairtrain/inference/text_lines.h"
#include "fairtrain/tasks/text/text_task.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::app {
namespace {

void print_at_once(std::string_view text) {
  fmt::print("{}", text);
  if (std::fflush(stdout) != 0)
    throw RunError({.what = "cannot write the output", .fix = "check that the disk has room"});
}

LoadRequest load_request(const GenerateArguments& given) {
  const at::Device device = inference::choose_device(given.force_cpu);
  return {.runtime = {device, device.is_cpu() ? at::kFloat : given.precision},
          .data_folder =
              given.data.empty() ? "" : tasks::TextTaskOptions{given.data}.folders().front()};
}

void translate_subset(GenerateArguments given, const Catalog& catalog) {
  LoadRequest request = load_request(given);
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

/// Whether the symbols are GPT-2's numbers, as in the BART and RoBERTa that fairseq published.
bool has_gpt2_numbers(const text::Dictionary& dictionary) {
  constexpr int64_t kGpt2Pieces = 50257;
  return std::ranges::count_if(dictionary.symbols(), [](const std::string& symbol) {
           return text::parse_count(symbol).has_value();
         }) == kGpt2Pieces;
}

void answer_lines(GenerateArguments given, const Catalog& catalog) {
  if (given.input != "-" && !std::filesystem::exists(given.input)) {
    throw UserError(
        {"the input does not exist", given.input, "name a file of text, or - for standard input"});
  }
  LoadRequest request = load_request(given);
  if (const tasks::Languages& named = given.pairs.languages;
      !given.data.empty() && !(named.source + named.target).empty()) {
    request.dictionaries =
        named.completed_from(request.data_folder).read_dictionaries(request.data_folder);
  }
  const inference::TextModels models(given.models, request, catalog);
  const text::Dictionary& dictionary = tasks::source_dictionary(models.dictionaries());
  TextFormat format = models.format();
  if (!format.tokenizer && given.bpe.name.empty() && has_gpt2_numbers(dictionary))
    given.bpe.name = "gpt2";
  format.tokenizer = given.bpe.load(format.tokenizer);
  format.max_source_positions =
      std::min(format.max_source_positions, given.max_source_positions.value_or(INT64_MAX));
  if (format.forces_first_token) {
    // fairseq's Python interface to BART cuts a source to the shorter of the model's two limits.
    format.max_source_positions =
        std::min(format.max_source_positions, format.max_target_positions);
  }
  if (given.begins_with_bos) {
    format.forces_first_token = *given.begins_with_bos;
    format.first_token =
        *given.begins_with_bos ? std::optional(text::Dictionary::kBegin) : std::nullopt;
  }
  const inference::TokenSpeller speller{
      format.tokenizer ? "none" : given.translation.speller.post_process, format.tokenizer};

  const auto* classifier = dynamic_cast<const SentenceClassifier*>(&models.first());
  const bool fills_masks =
      models.generators().empty() && (classifier == nullptr || classifier->classes() == 0);
  inference::Answerer answer;
  if (!models.generators().empty()) {
    config::Value search = format.generation.is_null() ? given.search : format.generation;
    for (const auto& [key, value] : *given.search.get<config::Value::Map>()) search.put(key, value);
    const std::vector<int64_t> prefix(format.forces_first_token ? 1 : 0, text::Dictionary::kBegin);
    answer = generated_answers(models, speller, decode::BeamOptions::read(search),
                               given.translation.nbest, prefix);
  } else {
    answer = fills_masks ? mask_answers(models, speller, given.translation.nbest)
                         : class_answers(models);
  }
  inference::LineEncoder encoder(format, dictionary, fills_masks);
  const bool typed = given.input == "-" && isatty(STDIN_FILENO) != 0;
  inference::TextLines{given.input, given.translation.limits,
                       given.buffer_size.value_or(typed ? 1 : 2000), given.json,
                       isatty(STDOUT_FILENO) != 0}
      .run(encoder, answer, print_at_once);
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
