#include "fairtrain/decode/align/word_alignment.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "fairtrain/text/fields.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::decode {
namespace {

/// So many symbols between two words are speech that the text lacks. Fewer are the model's errors.
constexpr int64_t kSymbolsOfOtherSpeech = 4;

class LongestMatch {
 public:
  struct Spelling {
    std::vector<int64_t> symbols;
    std::vector<std::string> unknown;
  };

  explicit LongestMatch(const Pieces& pieces) {
    for (int64_t symbol = text::Dictionary::kSpecials; symbol < pieces.size(); ++symbol) {
      const std::string& piece = pieces[symbol];
      symbols_.emplace(piece, symbol);
      longest_ = std::max(longest_, piece.size());
      space_leads_ = space_leads_ || (piece.size() > 1 && piece.front() == ' ');
    }
  }

  /// Spells the word in the case or Unicode form that leaves the fewest characters unknown.
  Spelling spell(const std::string& word) const {
    using enum text::LetterCase;
    Spelling best = spell_as_it_is(word);
    if (best.unknown.empty()) return best;
    for (const std::string& form :
         {text::with_case(word, kLower), text::with_case(word, kUpper), text::decompose(word)}) {
      Spelling other = spell_as_it_is(form);
      if (other.unknown.size() < best.unknown.size()) best = std::move(other);
    }
    return best;
  }

 private:
  Spelling spell_as_it_is(const std::string& word) const {
    const std::string spaced = space_leads_ ? ' ' + word : word + ' ';
    Spelling spelling;
    for (std::string_view rest = spaced; !rest.empty();) {
      size_t length = std::min(longest_, rest.size());
      while (length > 0 && !symbols_.contains(rest.substr(0, length))) --length;
      if (length > 0) {
        spelling.symbols.push_back(symbols_.find(rest.substr(0, length))->second);
      } else {
        const std::string_view character = text::split_code_points(rest.substr(0, 4)).front();
        if (character != " ") spelling.unknown.emplace_back(character);
        length = character.size();
      }
      rest.remove_prefix(length);
    }
    return spelling;
  }

  std::map<std::string, int64_t, std::less<>> symbols_;
  size_t longest_ = 0;
  bool space_leads_ = false;  ///< As in SentencePiece. Otherwise a word ends with its space.
};

}  // namespace

SpelledText::SpelledText(std::vector<std::string> words, const Pieces& pieces) : pieces_(pieces) {
  const LongestMatch speller(pieces);
  const auto separates = [&](int64_t symbol) { return pieces.separates(symbol); };
  for (std::string& text : words) {
    const auto [symbols, unknown] = speller.spell(text);
    for (const std::string& character : unknown) ++unknown_[character];
    const int64_t first = std::ssize(symbols_);
    Word& word = words_.emplace_back(Word{std::move(text), first, first, std::ssize(unknown)});
    if (std::ranges::all_of(symbols, separates)) continue;
    symbols_.insert(symbols_.end(), symbols.begin(), symbols.end());
    word.begin = first + (separates(symbols.front()) ? 1 : 0);
    word.end = std::ssize(symbols_) - (separates(symbols.back()) ? 1 : 0);
  }
}

bool SpelledText::is_mostly_unknown() const {
  int64_t balance = 0;
  for (const Word& word : words_) balance += word.end - word.begin - word.unknown;
  return balance <= 0;
}

std::vector<AlignedWord> SpelledText::align(const SparseEmissions& emissions,
                                            const TrellisOptions& options) const {
  std::vector<bool> gaps(symbols_.size() + 1, true);
  for (const Word& word : words_) {
    for (int64_t i = word.begin + 1; i < word.end; ++i) gaps[i] = false;
  }
  const std::vector<int64_t> path = align_frames(emissions, symbols_, gaps, options);

  std::vector<int64_t> begins(symbols_.size(), -1), ends(symbols_.size());
  std::vector<float> peaks(symbols_.size());
  for (int64_t frame = 0; frame < std::ssize(path); ++frame) {
    const int64_t i = path[frame];
    if (i < 0) continue;
    if (begins[i] < 0) begins[i] = frame;
    ends[i] = frame + 1;
    peaks[i] = std::max(peaks[i], std::exp(emissions.log_probability(frame, symbols_[i])));
  }

  std::vector<AlignedWord> aligned;
  for (const Word& word : words_) {
    const int64_t before = aligned.empty() ? 0 : aligned.back().end;
    AlignedWord& one = aligned.emplace_back(AlignedWord{word.text, before, before});
    if (word.begin == word.end) continue;
    one.begin = begins[word.begin];
    one.end = ends[word.end - 1];
    one.score = std::accumulate(peaks.begin() + word.begin, peaks.begin() + word.end, 0.0) /
                (word.end - word.begin + word.unknown);
  }
  mark_quiet(emissions, aligned);
  return aligned;
}

void SpelledText::mark_quiet(const SparseEmissions& emissions,
                             std::vector<AlignedWord>& words) const {
  for (size_t next = 0; next <= words.size(); ++next) {
    const int64_t from = next > 0 ? words[next - 1].end : 0;
    const int64_t until = next < words.size() ? words[next].begin : emissions.frames();
    std::vector<int64_t> onsets;
    for (int64_t frame = from; frame < until; ++frame) {
      const int64_t symbol = emissions.likeliest(frame);
      const bool is_new = frame == 0 || symbol != emissions.likeliest(frame - 1);
      if (is_new && symbol >= text::Dictionary::kSpecials && !pieces_.separates(symbol)) {
        onsets.push_back(frame);
      }
    }
    const bool has_speech = std::ssize(onsets) >= kSymbolsOfOtherSpeech;
    if (next > 0) words[next - 1].quiet_until = has_speech ? onsets.front() : until;
    if (next == words.size()) break;
    words[next].quiet_from = has_speech ? onsets.back() + 1 : from;
    words[next].follows_other_speech = has_speech;
  }
}

}  // namespace fairtrain::decode
