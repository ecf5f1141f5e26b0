#include "fairtrain/text/unicode.h"

#include <algorithm>
#include <array>
#include <memory>

#include <fmt/ranges.h>
#include <unicode/brkiter.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/uniset.h>
#include <unicode/uscript.h>
#include <unicode/ustring.h>

#include "fairtrain/base/error.h"

namespace fairtrain::text {
namespace {

/// Returns `function(status)`. ICU fails only for lack of memory or of its own data.
template <class Function>
auto call_icu(Function function) {
  UErrorCode status = U_ZERO_ERROR;
  auto result = function(status);
  FT_CHECK(U_SUCCESS(status) != 0, "ICU failed: {}", u_errorName(status));
  return result;
}

icu::UnicodeString to_icu(std::string_view text) {
  return icu::UnicodeString::fromUTF8({text.data(), static_cast<int32_t>(text.size())});
}

icu::UnicodeString to_icu(std::u32string_view points) {
  icu::UnicodeString text;
  for (const char32_t point : points) text.append(static_cast<UChar32>(point));
  return text;
}

std::string from_icu(const icu::UnicodeString& text) {
  std::string bytes;
  text.toUTF8String(bytes);
  return bytes;
}

/// A set in ICU's notation, which threads may share.
icu::UnicodeSet character_set(std::string_view pattern) {
  icu::UnicodeSet set =
      call_icu([&](UErrorCode& status) { return icu::UnicodeSet(to_icu(pattern), status); });
  set.freeze();
  return set;
}

std::string normalized_by(const icu::Normalizer2& normalizer, std::string_view text) {
  return from_icu(
      call_icu([&](UErrorCode& status) { return normalizer.normalize(to_icu(text), status); }));
}

icu::UnicodeString to_upper_case(const icu::UnicodeString& text, const icu::Locale& locale,
                                 const icu::UnicodeSet& untouched) {
  icu::UnicodeString upper;
  for (int32_t start = 0; start < text.length();) {
    const int32_t middle = untouched.span(text, start, USET_SPAN_NOT_CONTAINED);
    const int32_t end = untouched.span(text, middle, USET_SPAN_SIMPLE);
    upper += icu::UnicodeString(text, start, middle - start).toUpper(locale);
    upper.append(text, middle, end - middle);
    start = end;
  }
  return upper.findAndReplace(u"ß", u"ẞ");
}

/// Whether `language` pairs i with İ, and ı with I.
bool has_dotless_i(std::string_view language) {
  // Turkish, Azerbaijani, Crimean Tatar and Gagauz.
  constexpr auto kCodes =
      std::to_array<std::string_view>({"tr", "tur", "az", "aze", "azj", "crh", "gag"});
  return std::ranges::count(kCodes, language) > 0;
}

std::vector<std::string_view> split_at_any(std::string_view text, const icu::UnicodeSet& spaces) {
  const auto take = [&](USetSpanCondition condition) {
    const std::string_view taken =
        text.substr(0, spaces.spanUTF8(text.data(), static_cast<int32_t>(text.size()), condition));
    text.remove_prefix(taken.size());
    return taken;
  };
  std::vector<std::string_view> words;
  for (take(USET_SPAN_SIMPLE); !text.empty(); take(USET_SPAN_SIMPLE)) {
    words.push_back(take(USET_SPAN_NOT_CONTAINED));
  }
  return words;
}

}  // namespace

bool is_utf8(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, text.data(), static_cast<int32_t>(text.size()), &status);
  return status != U_INVALID_CHAR_FOUND;
}

std::u32string to_code_points(std::string_view text) {
  const icu::UnicodeString units = to_icu(text);
  std::u32string points;
  for (int32_t at = 0; at < units.length(); at = units.moveIndex32(at, 1)) {
    points += static_cast<char32_t>(units.char32At(at));
  }
  return points;
}

std::string to_utf8(std::u32string_view points) { return from_icu(to_icu(points)); }

std::vector<std::string_view> split_words(std::string_view text) {
  static const icu::UnicodeSet spaces = character_set("[:White_Space:]");
  return split_at_any(text, spaces);
}

std::vector<std::string_view> split_tokens(std::string_view text) {
  static const icu::UnicodeSet spaces = character_set(R"([[:White_Space:]\u001C-\u001F])");
  return split_at_any(text, spaces);
}

std::string_view trim_spaces(std::string_view text) {
  const std::vector<std::string_view> tokens = split_tokens(text);
  if (tokens.empty()) return {};
  return {tokens.front().begin(), tokens.back().end()};
}

std::string single_spaced(std::string_view text) {
  return fmt::format("{}", fmt::join(split_words(text), " "));
}

std::string compose(std::string_view text, UnicodeForm form) {
  if (form == UnicodeForm::kNone || !is_utf8(text)) return std::string(text);
  if (form == UnicodeForm::kNfc) {
    return normalized_by(*call_icu(icu::Normalizer2::getNFCInstance), text);
  }
  static const icu::UnicodeSet all_but_spacing_accents = character_set("[:^Sk:]");
  const icu::Normalizer2& nfkc = *call_icu(icu::Normalizer2::getNFKCInstance);
  return normalized_by(icu::FilteredNormalizer2(nfkc, all_but_spacing_accents), text);
}

std::string decompose(std::string_view text) {
  static const icu::UnicodeSet hangul = character_set("[:Hangul:]");
  const icu::Normalizer2& nfkd = *call_icu(icu::Normalizer2::getNFKDInstance);
  return normalized_by(*call_icu(icu::Normalizer2::getNFDInstance),
                       normalized_by(icu::FilteredNormalizer2(nfkd, hangul), text));
}

std::string with_case(std::string_view text, LetterCase letter_case, const std::string& language) {
  if (letter_case == LetterCase::kKeep || !is_utf8(text)) return std::string(text);
  const bool turkic = has_dotless_i(language);
  // ICU's rules for Greek drop the accents, which tell words apart.
  const bool greek = language == "el" || language == "ell";
  const icu::Locale locale(turkic ? "tr" : greek ? "" : language.c_str());
  if (letter_case == LetterCase::kLower) return from_icu(to_icu(text).toLower(locale));
  static const icu::UnicodeSet untouched = character_set("[[:Georgian:]ß]"),
                               also_dotless_i = character_set("[[:Georgian:]ßı]");
  return from_icu(to_upper_case(to_icu(text), locale, turkic ? untouched : also_dotless_i));
}

bool stays_one_word(char32_t before, char32_t mark, char32_t after) {
  thread_local const std::unique_ptr<icu::BreakIterator> boundaries(
      call_icu([](UErrorCode& status) {
        return icu::BreakIterator::createWordInstance(icu::Locale::getRoot(), status);
      }));
  const icu::UnicodeString text = to_icu(std::u32string{before, mark, after});
  boundaries->setText(text);
  return boundaries->following(0) == text.length();
}

bool has_hangul(std::string_view text) {
  return std::ranges::any_of(to_code_points(text), [](char32_t point) {
    return uscript_hasScript(static_cast<UChar32>(point), USCRIPT_HANGUL) != 0 &&
           u_isalpha(static_cast<UChar32>(point)) != 0;
  });
}

}  // namespace fairtrain::text
