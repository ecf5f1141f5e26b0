#include "fairtrain/decode/ctc/speller.h"

namespace fairtrain::decode {
namespace {

/// Follows the bytes of the current word through the language model's vocabulary. Once they leave
/// it, the place's node is kNowhere and the word has been charged as <unk>.
class FreeSpeller : public Speller {
 public:
  FreeSpeller(const Pieces& pieces, const LanguageModel& model, Weights weights)
      : pieces_(pieces), model_(model), weights_(weights) {
    for (const std::string& word : model.vocabulary()) {
      const LanguageModel::WordId id = model.find(word);
      trie_.insert(std::vector<int32_t>(word.begin(), word.end()), id, model.score_alone(id));
    }
  }

  Place start() const override { return {.context = model_.sentence_start()}; }

  void advance(const Place& from, int64_t symbol, std::vector<Move>& moves) const override {
    Move& move = moves.emplace_back(Move{from});
    for (const char byte : pieces_[symbol]) {
      if (byte == ' ') {
        end_word(move);
      } else {
        add_byte(move, byte);
      }
    }
  }

  void finish(const Place& from, std::vector<Move>& moves) const override {
    Move& move = moves.emplace_back(Move{from});
    end_word(move);
    charge(move, model_.score_sentence_end(move.place.context));
  }

  std::vector<Word> words(std::span<const int64_t> symbols,
                          std::span<const int32_t> /*ended_words*/) const override {
    return pieces_.words(symbols);
  }

 private:
  void charge(Move& move, double log10) const { move.score += weights_.lm_weight * log10; }

  void add_byte(Move& move, char byte) const {
    Place& place = move.place;
    if (place.node != Trie::kNowhere) {
      const int32_t next = trie_.child(place.node, byte);
      if (next == Trie::kNowhere) {
        become_unknown(move);
      } else {
        charge(move, double{trie_.best(next)} - trie_.best(place.node));
        place.node = next;
      }
    }
    const bool continues_letter = (static_cast<unsigned char>(byte) >> 6U) == 0b10;
    if (continues_letter) return;
    ++place.letters;
    if (place.node == Trie::kNowhere) charge(move, kUnknownLetterLog10);
  }

  void become_unknown(Move& move) const {
    Place& place = move.place;
    charge(move, model_.score(place.context, LanguageModel::kUnknown) +
                     place.letters * kUnknownLetterLog10 - trie_.best(place.node));
    place.node = Trie::kNowhere;
  }

  void end_word(Move& move) const {
    Place& place = move.place;
    if (place.node == Trie::kRoot) return;
    if (place.node != Trie::kNowhere) {
      if (const std::vector<int32_t>& known = trie_.words(place.node); known.empty()) {
        become_unknown(move);
      } else {
        charge(move, double{model_.score(place.context, known.front())} - trie_.best(place.node));
      }
    }
    move.score += weights_.word_score;
    place = {.context = place.context};
  }

  const Pieces& pieces_;
  const LanguageModel& model_;
  Weights weights_;
  Trie trie_;
};

}  // namespace

std::unique_ptr<Speller> free_speller(const Pieces& pieces, const LanguageModel& model,
                                      Weights weights) {
  return std::make_unique<FreeSpeller>(pieces, model, weights);
}

}  // namespace fairtrain::decode
