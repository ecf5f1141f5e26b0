// The search, with a beam wide enough for everything, against the enumeration of every CTC path.

#include "fairtrain/decode/ctc/beam_search.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "fairtrain/decode/ctc/greedy.h"
#include "fairtrain/text/fields.h"
#include "fairtrain/text/words.h"
#include "tests/support/files.h"

namespace fairtrain::decode {
namespace {

using Symbols = std::vector<int64_t>;
using Sentence = std::vector<std::string>;

constexpr Beam kEverything{.hypotheses = 1'000'000, .margin = INFINITY};
constexpr Weights kWeights{.lm_weight = 0.7, .word_score = 0.9};
constexpr int64_t kFrames = 6, kSymbols = 7, kCases = 12;
const Symbols usable{0, 4, 5, 6};

/// Bigrams with arbitrary scores.
class ToyModel : public LanguageModel {
 public:
  const Sentence& vocabulary() const override { return words_; }
  WordId find(std::string_view word) const override {
    return (std::ranges::find(words_, word) - words_.begin() + 1) % (words_.size() + 1);
  }
  Context sentence_start() const override { return {8}; }
  float score(Context& context, WordId word) const override {
    return -0.25F * ((std::exchange(context[0], word) * 3 + word * 5) % 7 + 1);
  }
  float score_sentence_end(Context context) const override { return score(context, 9); }
  float score_alone(WordId word) const override { return -0.5F * word; }

  double score_sentence(const Sentence& sentence, double per_unknown_letter) const {
    Context context = sentence_start();
    double log10 = 0;
    for (const std::string& word : sentence) {
      log10 += score(context, find(word));
      if (find(word) == kUnknown) log10 += per_unknown_letter * word.size();
    }
    log10 += score_sentence_end(context);
    return kWeights.lm_weight * log10 + kWeights.word_score * sentence.size();
  }

 private:
  Sentence words_{"A", "AB", "BB", "ABBA", "BAA"};
};

/// The specials other than the blank never occur.
std::vector<float> random_scores(unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> values(kFrames * kSymbols, -INFINITY);
  for (int64_t frame = 0; frame < kFrames; ++frame) {
    for (const int64_t symbol : usable) values[frame * kSymbols + symbol] = random() % 6000 / -1e3F;
  }
  return values;
}

template <class Visit>
void for_each_path(const Emissions& emissions, Visit visit) {
  for (uint32_t code = 0; code < 1U << (2 * size_t{kFrames}); ++code) {
    Symbols path;
    double score = 0;
    for (uint32_t frame = 0; frame < kFrames; ++frame) {
      score += emissions[frame][path.emplace_back(usable[(code >> (2 * frame)) % 4])];
    }
    visit(path, score);
  }
}

/// `readings` gives the sentences that some symbols may stand for.
template <class Readings>
void expect_best_of_all(const Speller& speller, double per_unknown_letter, Readings readings) {
  for (unsigned seed = 0; seed < kCases; ++seed) {
    const std::vector<float> values = random_scores(seed);
    const Emissions emissions{values, kSymbols};
    std::map<Symbols, double> probabilities;
    for_each_path(emissions, [&](const Symbols& path, double score) {
      probabilities[collapse_ctc(path)] += std::exp(score);
    });
    std::tuple<double, Symbols, Sentence> best{-INFINITY, {}, {}};
    for (const auto& [symbols, probability] : probabilities) {
      for (const Sentence& sentence : readings(symbols)) {
        const double score =
            std::log(probability) + ToyModel().score_sentence(sentence, per_unknown_letter);
        best = std::max(best, {score, symbols, sentence});
      }
    }
    const Hypothesis found = beam_search(emissions, speller, kEverything);
    Sentence words;
    for (const Word& word : found.words) words.push_back(word.text);
    // Both sum doubles, in different orders.
    EXPECT_NEAR(found.score, std::get<double>(best), 1e-9) << seed;
    EXPECT_EQ(found.symbols, std::get<Symbols>(best)) << seed;
    EXPECT_EQ(words, std::get<Sentence>(best)) << seed;
  }
}

Sentence split(const std::string& text) {
  const std::vector<std::string_view> fields = text::split_fields(text);
  return {fields.begin(), fields.end()};
}

TEST(BeamSearch, FindsTheBestOfAllSpellings) {
  for (const auto& [post_process, names] : {std::pair{"letter", "A B |"},
                                            {"sentencepiece", "\u2581A B \u2581"},
                                            {"subword_nmt", "A@@ BB A"},
                                            {"none", "A BB C"}}) {
    SCOPED_TRACE(post_process);
    const text::Dictionary dictionary(split(names));
    const Pieces pieces(dictionary, post_process);
    const ToyModel model;
    const std::string_view joining = post_process;
    expect_best_of_all(
        *free_speller(pieces, model, kWeights), kUnknownLetterLog10, [&](const Symbols& symbols) {
          return std::vector<Sentence>{split(text::join_symbols(dictionary, symbols, joining))};
        });
  }
}

/// Every way to write `text` with the lexicon's spellings, and any number of `gap`s between them.
std::vector<Sentence> parses(std::string_view text, std::string_view gap,
                             const std::multimap<std::string, std::string>& lexicon) {
  while (!gap.empty() && text.starts_with(gap)) text.remove_prefix(gap.size());
  if (text.empty()) return {{}};
  std::vector<Sentence> all;
  for (const auto& [spelling, word] : lexicon) {
    if (!text.starts_with(spelling)) continue;
    const std::string_view rest = text.substr(spelling.size());
    if (!rest.empty() && !rest.starts_with(gap)) continue;
    for (Sentence& sentence : parses(rest, gap, lexicon)) {
      sentence.insert(sentence.begin(), word);
      all.push_back(sentence);
    }
  }
  return all;
}

TEST(BeamSearch, FindsTheBestSentenceOfALexicon) {
  // With homophones, a word of two spellings, and one that the language model lacks.
  const std::multimap<std::string, std::string> lexicon{{"a", "A"},   {"ab", "AB"}, {"ab", "BAA"},
                                                        {"bb", "BB"}, {"ba", "BB"}, {"b", "OTHER"}};
  for (const std::string gap : {"|", ""}) {
    SCOPED_TRACE(gap);
    std::string lines;
    for (const auto& [spelling, word] : lexicon) {
      lines += word + '\t';
      for (const char letter : spelling) lines += {letter, ' '};
      lines += gap + '\n';
    }
    const testing::TempFolder folder;
    const text::Dictionary dictionary({"a", "b", gap.empty() ? "c" : gap});
    const Pieces pieces(dictionary, gap.empty() ? "none" : "letter");
    const ToyModel model;
    const auto speller =
        lexicon_speller(folder.write("lexicon", lines), dictionary, pieces, model, kWeights);
    expect_best_of_all(*speller, 0, [&](const Symbols& symbols) {
      std::string text;
      for (const int64_t symbol : symbols) text += dictionary.symbols()[symbol];
      return parses(text, gap, lexicon);
    });
  }
}

TEST(BeamSearch, GivesNothingForFramesThatAreNotNumbers) {
  const Pieces pieces(text::Dictionary({"A", "B", "|"}), "letter");
  const ToyModel model;
  const std::vector<float> values(kFrames * kSymbols, NAN);
  EXPECT_EQ(beam_search({values, kSymbols}, *free_speller(pieces, model, {}), {}).symbols,
            Symbols{});
}

TEST(BestPathOf, IsTheBestOfAllPathsThatSpellTheSymbols) {
  const std::vector<float> values = random_scores(1);
  const Emissions emissions{values, kSymbols};
  std::map<Symbols, std::pair<double, Symbols>> best;
  for_each_path(emissions, [&](const Symbols& path, double score) {
    auto& so_far = best.try_emplace(collapse_ctc(path), score, path).first->second;
    so_far = std::max(so_far, {score, path});
  });
  for (const auto& [symbols, scored] : best) {
    EXPECT_EQ(best_path_of(symbols, emissions), scored.second);
  }
}

}  // namespace
}  // namespace fairtrain::decode
