#include "fairtrain/prepare/labels.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include <fmt/ranges.h>
#include <sentencepiece_trainer.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/prepare/sources.h"
#include "fairtrain/text/dictionary.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

std::string single_spaced(std::string_view text) {
  return fmt::format("{}", fmt::join(text::split_fields(text), " "));
}

/// Counts transcripts of one kind, and keeps the first as an example.
struct Sightings {
  int64_t count = 0;
  std::string first;

  void add(const Utterance& utterance) {
    if (count++ == 0) first = fmt::format("'{}' ({})", utterance.text, utterance.where);
  }
};

class Sentences : public sentencepiece::SentenceIterator {
 public:
  explicit Sentences(std::span<const Utterance> utterances) : left_(utterances) {}

  bool done() const override { return left_.empty(); }
  void Next() override { left_ = left_.subspan(1); }
  const std::string& value() const override { return left_.front().text; }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  std::span<const Utterance> left_;
};

}  // namespace

void normalize_transcripts(Corpus& corpus, const std::optional<text::Normalization>& rules,
                           bool skip_numerals) {
  Sightings numerals, annotations;
  std::vector<std::optional<Omission>> verdicts;
  for (Utterance& utterance : corpus.utterances) {
    if (!text::is_utf8(utterance.text)) {
      throw UserError({.what = "a transcript is not in UTF-8",
                       .where = utterance.where,
                       .fix = "save the file as UTF-8, or convert it with iconv"});
    }
    text::Normalized normal = rules ? text::normalize(utterance.text, *rules)
                                    : text::Normalized{.words = single_spaced(utterance.text)};
    std::optional<Omission>& verdict = verdicts.emplace_back();
    if (normal.words.empty()) {
      verdict = {"a transcript without words", utterance.where, single_spaced(utterance.text)};
    } else if (normal.has_numerals && skip_numerals) {
      verdict = {"numerals or signs", utterance.where, single_spaced(utterance.text)};
    } else {
      if (normal.has_numerals) numerals.add(utterance);
      if (normal.lost_annotation) annotations.add(utterance);
    }
    utterance.text = std::move(normal.words);
  }
  corpus.omit(std::move(verdicts));
  if (annotations.count > 0) {
    log::notice("removed annotations in brackets from {} transcripts, such as {}",
                annotations.count, annotations.first);
  }
  if (numerals.count > 0) {
    log::notice(
        "{} transcripts have numerals or signs, which are kept as they stand, such as {}. Spell "
        "them out as they are spoken, or leave them out with --numerals skip",
        numerals.count, numerals.first);
  }
}

void remove_kspon_marks(Corpus& corpus, KsponSide kept) {
  for (Utterance& utterance : corpus.utterances) {
    std::string& text = utterance.text;
    for (size_t middle = 0; (middle = text.find(")/(")) != std::string::npos;) {
      const size_t open = text.rfind('(', middle), close = text.find(')', middle + 1);
      if (open == std::string::npos || close == std::string::npos) break;
      text.replace(open, close + 1 - open,
                   kept == KsponSide::kSpelling ? text.substr(open + 1, middle - open - 1)
                                                : text.substr(middle + 3, close - middle - 3));
    }
    std::string plain;
    for (const std::string_view word : text::split_fields(text)) {
      const bool noise = word.size() == 2 && word[1] == '/' &&
                         std::string_view("onublONUBL").find(word[0]) != std::string_view::npos;
      if (!noise) plain.append(word).push_back(' ');
    }
    std::erase_if(plain, [](char mark) { return mark == '/' || mark == '+' || mark == '*'; });
    text = std::move(plain);
  }
}

std::string spell_in_letters(std::string_view words) {
  std::string symbols;
  for (const std::string_view letter : text::split_code_points(words)) {
    symbols.append(letter == " " ? "|" : letter).push_back(' ');
  }
  return symbols + '|';
}

void spell_in_phones(Corpus& corpus, const std::filesystem::path& lexicon,
                     const text::Normalization& rules) {
  std::unordered_map<std::string, std::string> phones_of;
  for_each_entry(lexicon, [&](std::string_view line, const std::string& where) {
    if (line.starts_with(";;;")) return;
    const auto [word, phones] = split_first_field(line.substr(0, line.find(" # ")));
    if (phones.empty() || !text::is_utf8(line)) {
      throw UserError({.what = "expected a word and its phones, in UTF-8",
                       .where = where,
                       .fix = "write each line like 'RED R EH D'"});
    }
    const text::Normalization only_case{.letter_case = rules.letter_case, .keep_punctuation = true};
    phones_of.emplace(text::normalize(word, only_case).words, single_spaced(phones));
  });

  std::vector<std::optional<Omission>> verdicts;
  for (Utterance& utterance : corpus.utterances) {
    std::vector<std::string_view> phones, unknown;
    for (const std::string_view word : text::split_fields(utterance.text)) {
      if (const auto found = phones_of.find(std::string(word)); found != phones_of.end()) {
        phones.emplace_back(found->second);
      } else {
        unknown.push_back(word);
      }
    }
    verdicts.emplace_back();
    if (!unknown.empty()) {
      verdicts.back() = {"words that the lexicon lacks", utterance.where,
                         fmt::format("{}", fmt::join(unknown, " "))};
    }
    utterance.text = fmt::format("{}", fmt::join(phones, " "));
  }
  corpus.omit(std::move(verdicts));
}

std::string train_piece_model(std::span<const Utterance> utterances, int64_t size) {
  Sentences sentences(utterances);
  std::string bytes;
  // The text is normalised already, and every character must stay writable.
  const auto status = sentencepiece::SentencePieceTrainer::Train(
      std::unordered_map<std::string, std::string>{{"vocab_size", std::to_string(size)},
                                                   {"hard_vocab_limit", "false"},
                                                   {"character_coverage", "1"},
                                                   {"normalization_rule_name", "identity"},
                                                   {"minloglevel", "2"}},
      &sentences, &bytes);
  if (!status.ok()) {
    throw UserError({.what = fmt::format("SentencePiece cannot make {} pieces: {}", size,
                                         status.error_message()),
                     .fix = "raise --vocab-size above the number of different characters"});
  }
  return bytes;
}

void notice_missing_symbols(const std::filesystem::path& file,
                            std::span<const Utterance> utterances, Spelling spelling) {
  const auto dictionary = text::Dictionary::read(file);
  std::set<std::string_view> missing;
  double total = 0, unknown = 0;
  for (const Utterance& utterance : utterances) {
    for (const std::string_view symbol : text::split_fields(utterance.*spelling)) {
      ++total;
      if (dictionary.find(symbol)) continue;
      ++unknown;
      if (missing.size() < 20) missing.insert(symbol);
    }
  }
  if (missing.empty()) return;
  log::notice(
      "{} lacks {:.2f}% of this subset's symbols, and training refuses more than 1%: {}. Add them "
      "to it, or prepare the training subset first and every subset with the same --case",
      file.string(), 100 * unknown / total, fmt::join(missing, " "));
}

std::string write_dictionary(std::span<const std::vector<Utterance>> subsets, Spelling spelling,
                             std::vector<std::string> symbols) {
  std::map<std::string_view, int64_t> counts;
  for (const std::vector<Utterance>& subset : subsets) {
    for (const Utterance& utterance : subset) {
      for (const std::string_view symbol : text::split_fields(utterance.*spelling))
        ++counts[symbol];
    }
  }
  if (symbols.empty()) {
    const text::Dictionary specials;
    for (const auto& [symbol, count] : counts) {
      if (!specials.find(symbol)) symbols.emplace_back(symbol);
    }
    std::ranges::stable_sort(symbols, std::greater(),
                             [&](const std::string& symbol) { return counts.at(symbol); });
  }
  std::string rows;
  for (const std::string& symbol : symbols) rows += fmt::format("{} {}\n", symbol, counts[symbol]);
  return rows;
}

}  // namespace fairtrain::prepare
