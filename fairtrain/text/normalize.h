#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/text/unicode.h"

/// From a transcript as people write it to the words that a model learns, or is scored on.
namespace fairtrain::text {

struct Normalization {
  LetterCase letter_case = LetterCase::kUpper;
  /// If false, punctuation and annotations such as [noise] or <unk> are removed, but not a word's
  /// apostrophes or the marks inside a word or a number.
  bool keep_punctuation = false;
  UnicodeForm form = UnicodeForm::kNfc;
  std::string language;       ///< An ISO 639 code, for the rules of case; may be empty.
  std::u32string kept_marks;  ///< These count as letters.
};

/// One thing that normalising did to a transcript.
struct Change {
  enum class Kind {
    kUnicodeForm,
    kCase,
    kAnnotationRemoved,
    kPunctuationRemoved,
    kApostropheUnified,
    kInvisibleRemoved,
    kSpaceUnified,
    kMarkKept,  ///< Inside a word, although punctuation is removed.
  };

  Kind kind;
  std::string before;  ///< A character, a word or an annotation.
  std::string after;   ///< Empty for what was removed or kept.
};

struct Normalized {
  std::string words;          ///< With single spaces between them.
  bool has_numerals = false;  ///< Numerals, or signs that stand for words, such as $, % or &.
  /// Every change, except that only the first word whose case changed is listed.
  std::vector<Change> changes;
};

/// `transcript` must be UTF-8. Takes time in proportion to its length.
Normalized normalize(std::string_view transcript, const Normalization& rules);

}  // namespace fairtrain::text
