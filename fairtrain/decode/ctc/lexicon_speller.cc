#include <unordered_map>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/decode/ctc/speller.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::decode {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLineForm =
    "write a word and then its symbols, with spaces between, such as: CAT C A T |";

/// A word ends when the next symbol comes: the separator if the dictionary has one, else the first
/// symbol of another word. So the last word needs no separator, whatever its spelling says.
class LexiconSpeller : public Speller {
 public:
  LexiconSpeller(const fs::path& file, const text::Dictionary& dictionary, const Pieces& pieces,
                 const LanguageModel& model, Weights weights)
      : pieces_(pieces), model_(model), weights_(weights) {
    std::unordered_map<std::string, int32_t> indices;
    for_each_line(file, [&](std::string_view line, int64_t number) {
      const std::vector<std::string_view> fields = text::split_fields(line);
      if (fields.empty()) return;
      const auto [found, fresh] = indices.emplace(fields.front(), entries_.size());
      if (fresh) entries_.push_back({found->first, model.find(found->first)});
      trie_.insert(spelling_of(fields, dictionary, file, number), found->second,
                   model.score_alone(entries_[found->second].id));
    });
    check_words(file);
  }

  Place start() const override { return {.context = model_.sentence_start()}; }

  void advance(const Place& from, int64_t symbol, std::vector<Move>& moves) const override {
    if (const int32_t next = trie_.child(from.node, symbol); next != Trie::kNowhere) {
      enter(moves.emplace_back(Move{from}), next);
    }
    if (separated_ && pieces_.separates(symbol)) return end_word(from, moves);
    if (separated_ || from.node == Trie::kRoot) return;
    if (const int32_t next = trie_.child(Trie::kRoot, symbol); next != Trie::kNowhere) {
      const size_t first = moves.size();
      end_word(from, moves);
      for (Move& move : std::span(moves).subspan(first)) enter(move, next);
    }
  }

  void finish(const Place& from, std::vector<Move>& moves) const override {
    const size_t first = moves.size();
    end_word(from, moves);
    for (Move& move : std::span(moves).subspan(first)) {
      move.score += weights_.lm_weight * model_.score_sentence_end(move.place.context);
    }
  }

  std::vector<Word> words(std::span<const int64_t> symbols,
                          std::span<const int32_t> ended_words) const override {
    std::vector<Word> words;
    int64_t begin = 0;
    for (int64_t i = 0; i < std::ssize(ended_words); ++i) {
      if (ended_words[i] == kNoWord) continue;
      while (begin + 1 < i && pieces_.separates(symbols[begin])) ++begin;
      words.push_back({entries_[ended_words[i]].text, std::exchange(begin, i), i});
    }
    return words;
  }

 private:
  struct Entry {
    std::string text;
    LanguageModel::WordId id;
  };

  /// The line's symbols, less a sole separator at either end.
  std::vector<int32_t> spelling_of(const std::vector<std::string_view>& fields,
                                   const text::Dictionary& dictionary, const fs::path& file,
                                   int64_t line) const {
    const auto refuse = [&](std::string what) {
      return UserError({std::move(what), fmt::format("{}:{}", file.string(), line), kLineForm});
    };
    std::vector<int32_t> spelling;
    for (const std::string_view field : std::span(fields).subspan(1)) {
      const std::optional<int64_t> symbol = dictionary.find(field);
      if (!symbol || *symbol < text::Dictionary::kSpecials) {
        throw refuse(
            fmt::format("the lexicon spells '{}' with '{}', which is no symbol of the "
                        "model's dictionary",
                        fields.front(), field));
      }
      spelling.push_back(*symbol);
    }
    if (separated_) {
      const auto separates = [&](int32_t symbol) { return pieces_.separates(symbol); };
      spelling.erase(spelling.begin(), std::ranges::find_if_not(spelling, separates));
      while (!spelling.empty() && separates(spelling.back())) spelling.pop_back();
    }
    if (spelling.empty()) {
      throw refuse(fmt::format("the lexicon gives no symbols for '{}'", fields.front()));
    }
    return spelling;
  }

  void check_words(const fs::path& file) const {
    if (entries_.empty()) throw UserError({"the lexicon has no words", file.string(), kLineForm});
    if (model_.vocabulary().empty()) return;
    const int64_t unknown = std::ranges::count(entries_, LanguageModel::kUnknown, &Entry::id);
    if (unknown == 0) return;
    const std::string& example =
        std::ranges::find(entries_, LanguageModel::kUnknown, &Entry::id)->text;
    if (unknown == std::ssize(entries_)) {
      throw UserError(
          {.what = fmt::format("the language model knows none of the lexicon's words: it has words "
                               "such as '{}', and the lexicon such as '{}'",
                               model_.vocabulary().back(), example),
           .where = file.string(),
           .fix = "write the words of both alike, in the same case"});
    }
    log::notice(
        "the language model lacks {} of the lexicon's {} words, such as '{}'; they score "
        "as <unk>",
        unknown, entries_.size(), example);
  }

  /// Whether one symbol alone separates words. SentencePiece has such a symbol, but also others.
  bool has_sole_separator() const {
    int64_t separators = 0;
    for (int64_t symbol = 0; symbol < pieces_.size(); ++symbol) {
      if (pieces_.separates(symbol)) {
        ++separators;
      } else if (pieces_[symbol].find(' ') != std::string::npos) {
        return false;
      }
    }
    return separators > 0;
  }

  void enter(Move& move, int32_t node) const {
    move.score += weights_.lm_weight * (double{trie_.best(node)} - trie_.best(move.place.node));
    move.place.node = node;
  }

  /// Appends a move to the root for each word that ends here, or just one if that is the root.
  void end_word(const Place& from, std::vector<Move>& moves) const {
    if (from.node == Trie::kRoot) return moves.push_back({from});
    for (const int32_t word : trie_.words(from.node)) {
      Move& move = moves.emplace_back(Move{from, weights_.word_score, word});
      move.score += weights_.lm_weight * model_.score(move.place.context, entries_[word].id);
      enter(move, Trie::kRoot);
    }
  }

  const Pieces& pieces_;
  const LanguageModel& model_;
  Weights weights_;
  bool separated_ = has_sole_separator();
  std::vector<Entry> entries_;
  Trie trie_;
};

}  // namespace

std::unique_ptr<Speller> lexicon_speller(const fs::path& lexicon,
                                         const text::Dictionary& dictionary, const Pieces& pieces,
                                         const LanguageModel& model, Weights weights) {
  return std::make_unique<LexiconSpeller>(lexicon, dictionary, pieces, model, weights);
}

}  // namespace fairtrain::decode
