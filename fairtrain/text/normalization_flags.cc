#include "fairtrain/text/normalization_flags.h"

#include <algorithm>

#include "fairtrain/base/flag_choice.h"
#include "fairtrain/base/strings.h"

namespace fairtrain::text {
namespace {

/// The language of a tag such as tr, tr-TR or tr_tr.
std::string parse_language(const std::string& tag) {
  std::string code = lower_case(tag.substr(0, tag.find_first_of("-_")));
  const bool letters = std::ranges::all_of(code, [](char one) { return one >= 'a' && one <= 'z'; });
  if (tag.empty() || (letters && (code.size() == 2 || code.size() == 3))) return code;
  throw UserError({.what = fmt::format("--language cannot be '{}'", tag),
                   .fix = "give the language's ISO 639 code, such as tr for Turkish"});
}

std::u32string parse_kept_marks(const std::string& marks, UnicodeForm form) {
  if (!is_utf8(marks)) throw UserError({.what = "--keep is not in UTF-8"});
  std::u32string points;
  for (const std::string_view group : split_words(marks)) {
    points += to_code_points(compose(group, form));
  }
  if (points.find_first_of(U"|\u2581") == points.npos) return points;
  throw UserError({.what = "--keep cannot hold | or \u2581, which end a word in label files",
                   .fix = "if | stands for a click, write it as the letter ǀ (U+01C0)"});
}

}  // namespace

void NormalizationFlags::declare(CommandLine& line) {
  line.option("--case", letter_case_, "upper (the default), lower or keep.");
  line.option("--language", language_, "A code such as tr, for that language's rules of case.");
  line.option("--punctuation", punctuation_, "remove (the default) or keep.");
  line.option("--keep", kept_marks_, "Marks that count as letters, such as --keep='-:'.");
  line.option("--unicode", form_, "The normal form: nfc (the default), nfkc or none.");
}

bool NormalizationFlags::any_given() const {
  return !(letter_case_ + punctuation_ + form_ + language_ + kept_marks_).empty();
}

Normalization NormalizationFlags::rules() const {
  const auto form =
      flag_choice<UnicodeForm>("--unicode", lower_case(form_), {"nfc", "nfkc", "none"});
  return {
      .letter_case = flag_choice<LetterCase>("--case", letter_case_, {"upper", "lower", "keep"}),
      .keep_punctuation = flag_choice<bool>("--punctuation", punctuation_, {"remove", "keep"}),
      .form = form,
      .language = parse_language(language_),
      .kept_marks = parse_kept_marks(kept_marks_, form)};
}

}  // namespace fairtrain::text
