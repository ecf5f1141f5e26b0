#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "fairtrain/decode/ctc/pieces.h"
#include "fairtrain/decode/ctc/trie.h"
#include "fairtrain/decode/language_model.h"

namespace fairtrain::decode {

/// A sentence scores lm_weight * log10 P(words) + word_score * words. The defaults are fairseq's.
struct Weights {
  double lm_weight = 2;
  double word_score = -1;

  bool operator==(const Weights&) const = default;
};

/// Says which symbols may follow which, what words they make, and how those score.
class Speller {
 public:
  static constexpr int32_t kNoWord = -1;

  /// The search state after a prefix: its language model context and its place in the trie.
  struct Place {
    LanguageModel::Context context{};
    int32_t node = Trie::kRoot;
    int32_t letters = 0;  ///< The letters of the current word so far.
  };

  /// One transition on a symbol. Over a whole sentence the scores add up as Weights says; within a
  /// word they include a look-ahead estimate, which the word's end corrects.
  struct Move {
    Place place;
    double score = 0;
    int32_t ended_word = kNoWord;  ///< Tells apart the moves on one symbol.
  };

  virtual ~Speller() = default;

  virtual Place start() const = 0;

  /// Appends every way to go on with `symbol`; there may be none.
  virtual void advance(const Place& from, int64_t symbol, std::vector<Move>& moves) const = 0;

  /// Appends every way to end the sentence here.
  virtual void finish(const Place& from, std::vector<Move>& moves) const = 0;

  /// The words, each with its place among `symbols`. `ended_words` has the Move::ended_word of each
  /// symbol's move, and then that of finish()'s move.
  virtual std::vector<Word> words(std::span<const int64_t> symbols,
                                  std::span<const int32_t> ended_words) const = 0;
};

/// What each letter of a word that the language model lacks adds to the log10 probability of <unk>.
/// Without it, running many words into one unknown one would be the cheapest way through.
inline constexpr double kUnknownLetterLog10 = -1;

/// A lexicon-free speller, which allows any spelling. `pieces` and `model` must outlive it.
std::unique_ptr<Speller> free_speller(const Pieces& pieces, const LanguageModel& model,
                                      Weights weights);

/// Allows the words of a file whose lines hold a word and its symbols, such as `CAT C A T |`.
/// `pieces` and `model` must outlive it. Throws UserError.
std::unique_ptr<Speller> lexicon_speller(const std::filesystem::path& lexicon,
                                         const text::Dictionary& dictionary, const Pieces& pieces,
                                         const LanguageModel& model, Weights weights);

}  // namespace fairtrain::decode
