#include "fairtrain/prepare/labels.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/prepare/sources/readers.h"
#include "fairtrain/text/dictionary.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

using text::single_spaced;

/// Counts transcripts of one kind, and keeps the first as an example.
struct Sightings {
  int64_t count = 0;
  std::string first;

  void add(const Utterance& utterance) {
    if (count++ == 0) first = fmt::format("'{}' ({})", shortened(utterance.text), utterance.where);
  }
};

void require_utf8(const Utterance& utterance) {
  if (text::is_utf8(utterance.text)) return;
  throw UserError({.what = "a transcript is not in UTF-8",
                   .where = utterance.where,
                   .fix = "save the file as UTF-8, or convert it with iconv"});
}

Omission omission_of_text(std::string reason, const Utterance& utterance) {
  return {std::move(reason), utterance.where, shortened(single_spaced(utterance.text))};
}

}  // namespace

void normalize_phone_transcripts(Corpus& corpus, text::UnicodeForm form) {
  std::vector<std::optional<Omission>> verdicts;
  for (Utterance& utterance : corpus.utterances) {
    require_utf8(utterance);
    const std::string written = single_spaced(utterance.text);
    utterance.text = single_spaced(text::compose(written, form));
    if (utterance.text != written) {
      const text::Change change{text::Change::Kind::kUnicodeForm, written, utterance.text};
      corpus.text_changes.add({&change, 1}, utterance.where);
    }
    verdicts.emplace_back();
    if (written.empty())
      verdicts.back() = omission_of_text("a transcript without words", utterance);
  }
  corpus.omit(std::move(verdicts));
}

void normalize_transcripts(Corpus& corpus, const text::Normalization& rules, bool skip_numerals) {
  Sightings numerals, dotless_i;
  const bool may_miscase = rules.language.empty() && rules.letter_case != text::LetterCase::kKeep;
  std::vector<std::optional<Omission>> verdicts;
  for (Utterance& utterance : corpus.utterances) {
    require_utf8(utterance);
    text::Normalized normal = text::normalize(utterance.text, rules);
    std::optional<Omission>& verdict = verdicts.emplace_back();
    if (normal.words.empty()) {
      verdict = omission_of_text("a transcript without words", utterance);
    } else if (normal.has_numerals && skip_numerals) {
      verdict = omission_of_text("numerals or signs", utterance);
    } else {
      corpus.text_changes.add(normal.changes, utterance.where);
      if (normal.has_numerals) numerals.add(utterance);
      const auto has = [&](const char* letter) {
        return utterance.text.find(letter) != std::string::npos;
      };
      if (may_miscase && (has("ı") || has("İ"))) dotless_i.add(utterance);
    }
    utterance.text = std::move(normal.words);
  }
  corpus.omit(std::move(verdicts));
  if (dotless_i.count > 0) {
    log::notice(
        "{} transcripts have ı or İ, such as {}. If the text is Turkish or Azerbaijani, add "
        "--language tr or az, or else the capitals of i and ı come out wrong",
        dotless_i.count, dotless_i.first);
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
  text::Normalization only_case = rules;
  only_case.keep_punctuation = true;
  for_each_entry(lexicon, [&](std::string_view line, const std::string& where) {
    if (line.starts_with(";;;")) return;
    const auto [word, phones] = split_first_field(line.substr(0, line.find(" # ")));
    if (phones.empty() || !text::is_utf8(line)) {
      throw UserError({.what = "expected a word and its phones, in UTF-8",
                       .where = where,
                       .fix = "write each line like 'RED R EH D'"});
    }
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

std::string write_dictionary(std::span<const Subset> subsets, Spelling spelling,
                             std::vector<std::string> symbols) {
  std::map<std::string_view, int64_t> counts;
  for (const Subset& subset : subsets) {
    for (const Utterance& utterance : subset.utterances) {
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
