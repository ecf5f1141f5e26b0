#include "fairtrain/tasks/text/text_task.h"

#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/data/token_file.h"
#include "fairtrain/tasks/text/masked_lm.h"
#include "fairtrain/tasks/text/sentence_prediction.h"
#include "fairtrain/tasks/text/translation.h"

namespace fairtrain::tasks {

TextTaskOptions TextTaskOptions::declare(const config::Reader& reader) {
  return {
      .data = reader.section("task").paths().required<std::string>(
          "data",
          "The folder that fairtrain-preprocess wrote. Of several, separated by colons, each epoch "
          "takes the next."),
      .skip_long = reader.section("dataset").option("skip_invalid_size_inputs_valid_test", false,
                                                    "Skip validation sentences that are too long."),
      .bpe = data::TokenizerOptions::declare(reader)};
}

std::vector<std::filesystem::path> TextTaskOptions::folders() const {
  std::error_code absent;
  if (std::filesystem::is_directory(data, absent)) return {data};
  std::vector<std::filesystem::path> all;
  for (const std::string_view folder : split_at(data, ':')) {
    if (std::filesystem::is_directory(all.emplace_back(folder), absent)) continue;
    throw UserError({"the data's folder does not exist", std::string(folder),
                     "name the --destdir of fairtrain-preprocess"});
  }
  return all;
}

std::unique_ptr<Dataset> TextTask::load(const std::string& subset, Purpose purpose,
                                        const Model& model) const {
  const TextFormat& format =
      require_capability<TextModel>(model, "task " + demands().task).text_format();
  const bool training = purpose == Purpose::kTraining;
  std::vector<std::unique_ptr<TextDataset>> shards;
  for (const std::filesystem::path& folder : folders_) {
    shards.push_back(read({folder, subset, training, training || options_.skip_long, format,
                           data::TokenFile::kCheckedBytes / std::ssize(folders_)}));
    if (!training) break;
  }
  return alternate_by_epoch(std::move(shards));
}

std::optional<text::Tokenizer> TextTask::tokenizer(std::optional<text::Tokenizer> of_model) const {
  try {
    std::optional<text::Tokenizer> of_data = tokenizer_of_data(first_folder());
    return options_.bpe.load(std::move(of_data ? of_data : of_model));
  } catch (const Error& error) {
    const Problem& problem = error.problems().front();
    log::notice("the checkpoints will carry no tokenizer: {}{}", problem.what,
                problem.where.empty() ? "" : " (" + problem.where + ")");
    return std::nullopt;
  }
}

const text::Dictionary& source_dictionary(const Dictionaries& dictionaries) {
  const auto own = dictionaries.find(kSourceText);
  return own != dictionaries.end() ? own->second : dictionaries.at(std::string(kTarget));
}

std::optional<text::Tokenizer> tokenizer_of_data(const std::filesystem::path& folder) {
  const auto own = data::tokenizer_in(folder / data::kTokenizerFolder);
  return own ? own : data::tokenizer_in(folder / "input0" / data::kTokenizerFolder);
}

void register_text_tasks(Catalog& catalog) {
  catalog.tasks.add({"translation",
                     "Pairs of binarized texts: translations, or documents and summaries.",
                     declare_translation});
  catalog.tasks.add({"masked_lm", "Binarized text in which some tokens are hidden, for RoBERTa.",
                     declare_masked_lm});
  catalog.tasks.add({"sentence_prediction",
                     "Binarized sentences, or pairs of them, with a class or a number each.",
                     declare_sentence_prediction});
}

}  // namespace fairtrain::tasks
