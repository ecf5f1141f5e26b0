#pragma once

#include <string>
#include <string_view>

namespace fairtrain::text {

struct Normalization {
  enum class Case { kUpper, kLower, kKeep };

  Case letter_case = Case::kUpper;
  /// If false, punctuation and annotations such as [noise] or <unk> are removed, but not a word's
  /// apostrophes or the marks inside a number.
  bool keep_punctuation = false;
};

struct Normalized {
  std::string words;          ///< In NFKC, with single spaces between them.
  bool has_numerals = false;  ///< Numerals, or signs that stand for words, such as $, % or &.
  bool lost_annotation = false;
};

bool is_utf8(std::string_view text);

/// `transcript` must be UTF-8.
Normalized normalize(std::string_view transcript, const Normalization& rules);

/// `text` in Unicode's NFC, in which Korean letters join into syllables. Text that is not UTF-8
/// stays as it is.
std::string compose(std::string_view text);

/// `text` in NFKD, which splits syllables into letters, and accents from their letters. `text` must
/// be UTF-8.
std::string decompose(std::string_view text);

/// Each letter in the given case. Text that is not UTF-8 stays as it is.
std::string with_case(std::string_view text, Normalization::Case letter_case);

}  // namespace fairtrain::text
