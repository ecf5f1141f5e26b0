#include "fairtrain/tasks/text/sentence_prediction.h"

#include <algorithm>

#include "fairtrain/base/strings.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/tasks/text/labelled_sentences.h"

namespace fairtrain::tasks {
namespace {

using Shortening = LabelledSentences::Shortening;

struct SentencePredictionOptions {
  TextTaskOptions text;
  ClassificationHead head;
  TextFormat format;
  bool shuffles;
  Shortening shortening;
  std::string shortened_subsets;  ///< Separated by commas; empty for all.
};

class SentencePrediction : public TextTask {
 public:
  explicit SentencePrediction(const SentencePredictionOptions& options)
      : TextTask(options.text), options_(options) {
    using text::Dictionary;
    if (!std::filesystem::exists(first_folder() / "input0")) {
      throw UserError({"the data has no folder input0", first_folder().string(),
                       "name the folder that holds input0/ and label/"});
    }
    const Dictionary words = Dictionary::read(first_folder() / "input0/dict.txt");
    const std::filesystem::path second = first_folder() / "input1/dict.txt";
    if (is_file(second) && Dictionary::read(second) != words) {
      throw UserError({"input0 and input1 have different dictionaries", second.string(),
                       "binarize both with the same --srcdict"});
    }
    for (const std::optional<int64_t>& token :
         {options.format.first_token, options.format.separator}) {
      if (token.value_or(0) < words.size()) continue;
      throw UserError({.what = fmt::format("the dictionary has no token {}", *token),
                       .fix = "RoBERTa takes --init-token 0 --separator-token 2"});
    }
    dictionaries_.emplace(kSourceText, words.with(Dictionary::kMaskSymbol));
    if (!options.head.regression)
      dictionaries_.emplace(kLabel, Dictionary::read(first_folder() / "label/dict.txt"));
  }

  TextDemands demands() const override {
    return {.task = "sentence_prediction", .format = options_.format, .head = options_.head};
  }

 private:
  std::unique_ptr<TextDataset> read(const Reading& reading) const override {
    const bool shortens =
        options_.shortened_subsets.empty() ||
        std::ranges::count(split_at(options_.shortened_subsets, ','), reading.subset) > 0;
    TextFormat format = options_.format;
    format.max_source_positions =
        std::min(format.max_source_positions, reading.model.max_source_positions);
    return std::make_unique<LabelledSentences>(
        LabelledSentences::Settings{reading.folder, reading.subset, options_.head, format,
                                    shortens ? options_.shortening : Shortening::kNone,
                                    options_.shuffles, reading.training, reading.skips_long},
        dictionaries_);
  }

  std::string how_to_get(std::string_view /*stream*/) const override {
    return "use criterion._name=sentence_prediction with this task";
  }

  SentencePredictionOptions options_;
};

}  // namespace

TaskBuilder declare_sentence_prediction(const config::Reader& reader) {
  config::Section task = reader.section("task"), criterion = reader.section("criterion");
  const SentencePredictionOptions options{
      .text = TextTaskOptions::declare(reader),
      .head = {.name = criterion.option("classification_head_name", ClassificationHead().name,
                                        "The head's name among the weights."),
               .classes = task.required<int64_t>("num_classes",
                                                 "The number of classes, or of numbers to predict.",
                                                 config::in_range(1, 1'000'000)),
               .regression = criterion.option(
                   "regression_target", false,
                   "Predict the numbers in label/SUBSET.label, by squared error.")},
      .format = {.max_source_positions =
                     task.option<int64_t>("max_positions", 512, "The most tokens in a row.",
                                          config::in_range(2, 1'000'000)),
                 .first_token = task.optional<int64_t>(
                     "init_token", "The id before a row; 0 for RoBERTa.", config::at_least(0)),
                 .separator = task.optional<int64_t>(
                     "separator_token", "The id before a second sentence; 2 for RoBERTa.",
                     config::at_least(0))},
      .shuffles = !task.option("no_shuffle", false, "Batch the rows in their order."),
      .shortening = task.choice<Shortening>(
          "shorten_method",
          {{"none", Shortening::kNone},
           {"truncate", Shortening::kTruncate},
           {"random_crop", Shortening::kRandomCrop}},
          "A row that is too long is skipped, loses its end, or is cut at random."),
      .shortened_subsets = task.comma_separated().option<std::string>(
          "shorten_data_split_list", "", "The subsets to shorten; by default all.")};
  return [options] { return std::make_unique<SentencePrediction>(options); };
}

}  // namespace fairtrain::tasks
