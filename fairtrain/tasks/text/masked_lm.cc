#include "fairtrain/tasks/text/masked_lm.h"

#include "fairtrain/tasks/text/masked_blocks.h"
#include "fairtrain/tasks/text/text_task.h"

namespace fairtrain::tasks {
namespace {

struct MaskedLmOptions {
  TextTaskOptions text;
  data::BreakMode break_mode;
  int64_t tokens_per_sample;
  TokenMasking masking;
};

class MaskedLm : public TextTask {
 public:
  explicit MaskedLm(const MaskedLmOptions& options) : TextTask(options.text), options_(options) {
    dictionaries_.emplace(
        kTarget,
        text::Dictionary::read(first_folder() / "dict.txt").with(text::Dictionary::kMaskSymbol));
  }

  TextDemands demands() const override {
    return {.task = "masked_lm",
            .format = {.max_source_positions = options_.tokens_per_sample,
                       .first_token = text::Dictionary::kBegin}};
  }

 private:
  std::unique_ptr<TextDataset> read(const Reading& reading) const override {
    const auto prefixes_of = [&](const std::string& name) {
      return std::vector<std::string>{reading.folder / name};
    };
    return std::make_unique<MaskedBlocks>(
        TokenRows({reading.subset, prefixes_of, dictionary(kTarget).size(), reading.training,
                   /*repeats=*/1, reading.checked_bytes}),
        MaskedBlocks::Settings{reading.subset, options_.tokens_per_sample, options_.break_mode,
                               options_.masking, reading.model.max_source_positions,
                               reading.skips_long},
        dictionary(kTarget));
  }

  MaskedLmOptions options_;
};

}  // namespace

TaskBuilder declare_masked_lm(const config::Reader& reader) {
  using data::BreakMode;
  config::Section task = reader.section("task");
  const config::Range share = config::in_range(0, 1);
  const MaskedLmOptions options{
      .text = TextTaskOptions::declare(reader),
      .break_mode = task.choice<BreakMode>(
          "sample_break_mode",
          {{"none", BreakMode::kNone},
           {"complete", BreakMode::kComplete},
           {"complete_doc", BreakMode::kCompleteDoc},
           {"eos", BreakMode::kEos}},
          "Blocks end anywhere, between lines, also at every empty line, or after every line."),
      .tokens_per_sample = task.option<int64_t>("tokens_per_sample", 1024,
                                                "The most tokens in a block, with its <s>.",
                                                config::in_range(2, 1'000'000)),
      .masking = {
          task.option("mask_prob", 0.15, "The share of the tokens that are predicted.", share),
          task.option("leave_unmasked_prob", 0.1, "The share of those that stay as they are.",
                      share),
          task.option("random_token_prob", 0.1, "The share of those that become a random symbol.",
                      share)}};
  task.require(options.masking.left_unmasked + options.masking.made_random <= 1,
               "random_token_prob",
               "task.leave_unmasked_prob and task.random_token_prob add up to more than 1",
               "lower one of them");
  return [options] { return std::make_unique<MaskedLm>(options); };
}

}  // namespace fairtrain::tasks
