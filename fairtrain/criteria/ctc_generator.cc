#include "fairtrain/criteria/ctc_generator.h"

#include "fairtrain/base/files.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/text/words.h"

namespace fairtrain::criteria {

CtcGenerator::CtcGenerator(std::string output, const text::Dictionary& dictionary,
                           std::string post_process,
                           const std::optional<decode::SearchOptions>& search)
    : output_(std::move(output)),
      dictionary_(dictionary),
      post_process_(std::move(post_process)),
      search_(search) {
  if (search) searcher_.emplace(dictionary_, post_process_, search);
}

std::vector<Hypothesis> CtcGenerator::generate(const Pass& /*pass*/, const Outputs& outputs) const {
  const Packed& logits = outputs.at(output_);
  std::vector<std::vector<decode::Word>> searched;
  if (searcher_) searched = ops::ctc_decode(ops::ctc_log_probabilities(logits), *searcher_);
  std::vector<Hypothesis> hypotheses;
  for (std::vector<int64_t>& symbols : ops::ctc_greedy(logits)) {
    std::string words = searcher_ ? decode::join_words(searched[hypotheses.size()])
                                  : text::join_symbols(dictionary_, symbols, post_process_);
    hypotheses.push_back({std::move(symbols), std::move(words)});
  }
  return hypotheses;
}

std::string CtcGenerator::describe_inputs() const {
  if (!search_) return Generator::describe_inputs();
  const auto digest = [](const std::filesystem::path& file) {
    return file.empty() ? "none" : fmt::format("digest {:016x}", digest_of_file(file));
  };
  return fmt::format("language model {}, lexicon {}, weights {} and {}",
                     digest(search_->language_model), digest(search_->lexicon),
                     search_->weights.lm_weight, search_->weights.word_score);
}

}  // namespace fairtrain::criteria
