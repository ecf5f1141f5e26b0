#include "fairtrain/decode/ctc/decoder.h"

#include <algorithm>
#include <bitset>

#include "fairtrain/base/error.h"
#include "fairtrain/decode/ctc/greedy.h"

namespace fairtrain::decode {
namespace {

/// Without a lexicon, a language model in the wrong case or of the wrong units would score nearly
/// every word as unknown.
void require_spellable(const LanguageModel& model, const text::Dictionary& dictionary,
                       const Pieces& pieces, const std::filesystem::path& file) {
  std::bitset<256> bytes;
  for (int64_t symbol = text::Dictionary::kSpecials; symbol < pieces.size(); ++symbol) {
    for (const unsigned char byte : pieces[symbol]) bytes.set(byte);
    const std::string& name = dictionary.symbols()[symbol];
    if (pieces.separates(symbol) && model.find(name) != LanguageModel::kUnknown) {
      throw UserError({.what = fmt::format(
                           "this is a language model of symbols: '{}' is among its words", name),
                       .where = file.string(),
                       .fix = "build it from words, such as train.wrd"});
    }
  }
  const auto foreign = [&](const std::string& word) {
    return !std::ranges::all_of(word, [&](unsigned char byte) { return bytes[byte]; });
  };
  const std::vector<std::string>& words = model.vocabulary();
  const int64_t count = std::ranges::count_if(words, foreign);
  if (2 * count <= std::ssize(words)) return;
  throw UserError(
      {.what = fmt::format("the model's symbols cannot spell {} of the language model's {} words, "
                           "such as '{}'",
                           count, words.size(), *std::ranges::find_if(words, foreign)),
       .where = file.string(),
       .fix = "build it from text in the case and alphabet of the transcripts, or give a lexicon"});
}

/// Turns the words' places among the symbols of `path` into frames, and gives each its confidence.
void place_in_time(std::vector<Word>& words, std::span<const int64_t> path,
                   const Emissions& emissions) {
  std::vector<int64_t> begins, ends;
  for (int64_t frame = 0; frame < std::ssize(path); ++frame) {
    if (path[frame] == text::Dictionary::kBlank) continue;
    if (frame == 0 || path[frame - 1] != path[frame]) begins.push_back(frame);
    if (frame + 1 == std::ssize(path) || path[frame + 1] != path[frame]) ends.push_back(frame + 1);
  }
  for (Word& word : words) {
    // A path may lack symbols only if the model's output is not finite.
    if (word.end > std::ssize(ends)) continue;
    word.begin = begins[word.begin];
    word.end = ends[word.end - 1];
    std::vector<float> scores;
    for (int64_t frame = word.begin; frame < word.end; ++frame) {
      if (path[frame] != text::Dictionary::kBlank) scores.push_back(emissions[frame][path[frame]]);
    }
    word.confidence = confidence_of(scores);
  }
}

}  // namespace

Decoder::Decoder(const text::Dictionary& dictionary, std::string_view post_process,
                 const std::optional<SearchOptions>& search, const Decoder* twin)
    : pieces_(dictionary, post_process) {
  if (!search) return;
  beam_ = search->beam;
  const bool scored = !search->language_model.empty();
  if (twin != nullptr) {
    model_ = twin->model_;
  } else {
    model_ = scored ? LanguageModel::read(search->language_model) : LanguageModel::none();
  }
  const Weights weights = scored ? search->weights : Weights{0, 0};
  if (search->lexicon.empty()) {
    require_spellable(*model_, dictionary, pieces_, search->language_model);
    speller_ = free_speller(pieces_, *model_, weights);
  } else {
    speller_ = lexicon_speller(search->lexicon, dictionary, pieces_, *model_, weights);
  }
}

std::vector<Word> Decoder::decode(const Emissions& emissions) const {
  if (!speller_) {
    const std::vector<int64_t> path = best_path(emissions);
    std::vector<Word> words = pieces_.words(collapse_ctc(path));
    place_in_time(words, path, emissions);
    return words;
  }
  return timed_words(beam_search(emissions, *speller_, beam_), emissions);
}

std::vector<Hypothesis> Decoder::hypotheses(const Emissions& emissions) const {
  FT_CHECK(speller_ != nullptr, "a greedy decoder has one hypothesis");
  return beam_search_all(emissions, *speller_, beam_);
}

std::vector<Word> timed_words(Hypothesis hypothesis, const Emissions& emissions) {
  place_in_time(hypothesis.words, best_path_of(hypothesis.symbols, emissions), emissions);
  return std::move(hypothesis.words);
}

}  // namespace fairtrain::decode
