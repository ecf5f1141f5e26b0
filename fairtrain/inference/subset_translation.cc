#include "fairtrain/inference/subset_translation.h"

#include <chrono>
#include <numbers>

#include <fmt/ranges.h>

#include "fairtrain/base/deadline.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/tasks/text/text_task.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::inference {
namespace {

using decode::ScoredSequence;
using tasks::TokenRow;

/// A reference's unknown words are spelled so that no hypothesis matches them.
constexpr std::string_view kUnknownInReference = "<<unk>>";

/// Prints and scores one sentence after another.
class TranslationReport {
 public:
  TranslationReport(const SubsetTranslation& options, const Dictionaries& dictionaries,
                    const tasks::SentencePairs& pairs)
      : options_(options),
        sources_(tasks::source_dictionary(dictionaries)),
        targets_(dictionaries.at(std::string(kTarget))),
        pairs_(pairs) {}

  std::string lines_for(int64_t id, const std::vector<ScoredSequence>& hypotheses) const {
    const TokenSpeller& speller = options_.speller;
    const auto field = [&](const std::string& text) {
      return as_field(text, options_.to_terminal);
    };
    std::string lines = fmt::format(
        "S-{}\t{}\n", id, field(speller.decode(speller.join(sources_, pairs_.source(id)))));
    if (pairs_.has_targets())
      lines +=
          fmt::format("T-{}\t{}\n", id, field(text_of(pairs_.target(id), kUnknownInReference)));
    for (int64_t i = 0; i < std::min(options_.nbest, std::ssize(hypotheses)); ++i) {
      const auto in_bits = [](float nats) {
        return static_cast<double>(nats / std::numbers::ln2_v<float>);
      };
      const std::string joined = speller.join(targets_, hypotheses[i].tokens);
      std::vector<double> scores;
      for (const float score : hypotheses[i].token_scores) scores.push_back(in_bits(score));
      lines += fmt::format("H-{0}\t{1}\t{2}\nD-{0}\t{1}\t{3}\nP-{0}\t{4:.4f}\n", id,
                           in_bits(hypotheses[i].score), field(joined),
                           field(speller.decode(joined)), fmt::join(scores, " "));
    }
    return lines;
  }

  void score(int64_t id, const TokenRow& hypothesis) {
    counts_.add(scored_words(hypothesis, ""), scored_words(pairs_.target(id), kUnknownInReference));
  }

  std::string closing_line() const {
    return fmt::format("Generate {} with beam={}: {}\n", options_.subset, options_.search.beam,
                       options_.sacrebleu ? counts_.sacrebleu_line() : counts_.fairseq_line());
  }

 private:
  std::string text_of(const TokenRow& tokens, std::string_view unknown) const {
    return options_.speller.decode(options_.speller.join(targets_, tokens, unknown));
  }

  std::vector<std::string> scored_words(const TokenRow& tokens, std::string_view unknown) const {
    if (options_.sacrebleu) {
      std::vector<std::string> words =
          text::bleu_words(text_of(tokens, unknown), *options_.sacrebleu);
      if (!options_.lower_case) return words;
      return text::bleu_words(
          text::with_case(fmt::format("{}", fmt::join(words, " ")), text::LetterCase::kLower),
          text::BleuTokenizer::kNone);
    }
    if (options_.speller.post_process != "none")
      return text::bleu_words(text_of(tokens, unknown), text::BleuTokenizer::kNone);
    std::vector<std::string> symbols;
    for (const int64_t token : tokens) {
      if (token == text::Dictionary::kEnd) continue;
      symbols.emplace_back(token == text::Dictionary::kUnknown && !unknown.empty()
                               ? unknown
                               : targets_.symbols()[token]);
    }
    return symbols;
  }

  const SubsetTranslation& options_;
  const text::Dictionary& sources_;
  const text::Dictionary& targets_;
  const tasks::SentencePairs& pairs_;
  text::BleuCounts counts_;
};

}  // namespace

void SubsetTranslation::run(const TextModels& models, const tasks::SentencePairs& pairs,
                            const std::function<void(std::string_view)>& print) const {
  if (prefix_size > 0 && !pairs.has_targets()) {
    throw UserError({.what = fmt::format(
                         "--prefix-size takes tokens of the references, and '{}' has none", subset),
                     .fix = "binarize its targets too, or leave the flag out"});
  }
  const std::vector<data::Microbatch> batches =
      pairs.plan_epoch({pairs.ids(), limits, seed, 1, /*shuffled=*/false});
  TranslationReport report(*this, models.dictionaries(), pairs);
  report::ProgressBar bar;
  int64_t sentences = 0, tokens = 0;
  const Clock::time_point start = Clock::now();
  for (int64_t number = shard; number < std::ssize(batches); number += shards) {
    bar.show("generating", static_cast<double>(number) / static_cast<double>(batches.size()));
    const Batch batch = pairs.collate(batches[number], RandomKey(0), models.device());
    // As in fairseq, the limit follows from the batch's longest source.
    std::vector<decode::OutputLimits> output_limits(
        batch.size(), {search.max_length(batch.stream(kSourceText).values.size(1))});
    for (int64_t row = 0; row < batch.size() && prefix_size > 0; ++row) {
      TokenRow& prefix = output_limits[row].prefix = pairs.target(batch.ids[row]);
      prefix.resize(std::min(prefix_size, std::ssize(prefix)));
    }
    const auto found =
        search::beam_search(models.generators(), Pass::over(batch.to(models.device())), search,
                            std::move(output_limits));
    std::string lines;
    for (int64_t row = 0; row < batch.size(); ++row) {
      if (!quiet) lines += report.lines_for(batch.ids[row], found[row]);
      if (pairs.has_targets()) report.score(batch.ids[row], found[row].front().tokens);
      tokens += std::ssize(found[row].front().tokens);
    }
    sentences += batch.size();
    log::set_status_line("");
    print(lines);
  }
  const double seconds = Seconds(Clock::now() - start).count();
  log::info("Translated {} sentences ({} tokens) in {:.1f}s ({:.2f} sentences/s, {:.2f} tokens/s)",
            sentences, tokens, seconds, static_cast<double>(sentences) / seconds,
            static_cast<double>(tokens) / seconds);
  if (pairs.has_targets()) print(report.closing_line());
}

}  // namespace fairtrain::inference
