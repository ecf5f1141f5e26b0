#include "fairtrain/tasks/text/translation.h"

#include <algorithm>

#include "fairtrain/tasks/text/sentence_pairs.h"
#include "fairtrain/tasks/text/text_task.h"
#include "fairtrain/tasks/text/validation_bleu.h"

namespace fairtrain::tasks {
namespace {

struct TranslationOptions {
  TextTaskOptions text;
  Languages languages;
  int64_t max_source_positions;
  int64_t max_target_positions;
  bool truncate_source;
  int64_t upsample_primary;
  std::optional<ValidationBleu> bleu;
};

class Translation : public TextTask {
 public:
  explicit Translation(const TranslationOptions& options)
      : TextTask(options.text),
        options_(options),
        languages_(options.languages.completed_from(first_folder())) {
    dictionaries_ = languages_.read_dictionaries(first_folder());
  }

  TextDemands demands() const override {
    return {.task = "translation",
            .generates = true,
            .format = {options_.max_source_positions, options_.max_target_positions}};
  }

  std::vector<Evaluation> evaluations(const Model& model) const override {
    if (!options_.bleu) return {};
    return {options_.bleu->evaluation(
        require_capability<SequenceGenerator>(model, "task.eval_bleu"), dictionary(kTarget))};
  }

 private:
  std::unique_ptr<TextDataset> read(const Reading& reading) const override {
    return std::make_unique<SentencePairs>(
        SentencePairs::Settings{
            .folder = reading.folder,
            .languages = languages_,
            .subset = reading.subset,
            .max_source_positions =
                std::min(options_.max_source_positions, reading.model.max_source_positions),
            .max_target_positions =
                std::min(options_.max_target_positions, reading.model.max_target_positions),
            .truncates_source = options_.truncate_source,
            .skips_long = reading.skips_long,
            .training = reading.training,
            .primary_repeats = std::max<int64_t>(options_.upsample_primary, 1),
            .checked_bytes = reading.checked_bytes},
        dictionaries_);
  }

  TranslationOptions options_;
  Languages languages_;
};

}  // namespace

TaskBuilder declare_translation(const config::Reader& reader) {
  config::Section task = reader.section("task");
  const config::Range positions = config::in_range(2, 1'000'000);
  const TranslationOptions options{
      .text = TextTaskOptions::declare(reader),
      .languages = {task.optional<std::string>(
                            "source_lang",
                            "The source files' language, also -s. By default from their names.")
                        .value_or(""),
                    task.optional<std::string>(
                            "target_lang",
                            "The target files' language, also -t. By default from their names.")
                        .value_or("")},
      .max_source_positions = task.option<int64_t>("max_source_positions", 1024,
                                                   "The most tokens in a source.", positions),
      .max_target_positions = task.option<int64_t>("max_target_positions", 1024,
                                                   "The most tokens in a target.", positions),
      .truncate_source =
          task.option("truncate_source", false, "Cut a longer source, and do not skip its pair."),
      .upsample_primary =
          task.option<int64_t>("upsample_primary", -1,
                               "How often an epoch has train, beside train1 and so on; -1 is once.",
                               config::in_range(-1, 1000)),
      .bleu = ValidationBleu::declare(task)};
  config::Section checkpoint = reader.section("checkpoint");
  checkpoint.require(
      checkpoint.option<std::string>("best_checkpoint_metric", "loss", "") != "bleu" ||
          options.bleu,
      "best_checkpoint_metric",
      "checkpoints are to be ranked by bleu, which validation does not compute", "add --eval-bleu");
  return [options] { return std::make_unique<Translation>(options); };
}

}  // namespace fairtrain::tasks
