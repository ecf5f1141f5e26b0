#include "fairtrain/text/normalize.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <unicode/uchar.h>

namespace fairtrain::text {
namespace {

using Kind = Change::Kind;

/// What keyboards and word processors give for an apostrophe.
constexpr std::u32string_view kApostrophes = U"'‘’`´′＇｀";
/// Armenian writes its question, exclamation and emphasis marks above a vowel in mid-word.
constexpr std::u32string_view kArmenianIntonation = U"՛՜՞";
/// Between letters these spell length, tone, a click, a glottal stop or the end of a syllable, and
/// are judged like the middle dot, although ICU would end a word at them.
constexpr std::u32string_view kSpellingMarks = U":!?^~•∙⋅་༌";
constexpr std::u32string_view kSentenceEnds = U".!?";
/// These mark the ends of words in label files, so no word may hold them.
constexpr std::u32string_view kLabelBoundaries = U"|\u2581";
/// Invisible, but part of a spelling: the joiners, as in Persian, and Mongolian's vowel separator.
constexpr std::u32string_view kJoiners = U"\u200C\u200D\u180E";

bool is_one_of(char32_t point, std::u32string_view some) { return some.find(point) != some.npos; }

// NOLINTBEGIN(bugprone-signed-bitwise): ICU's masks.
constexpr uint32_t kLetters = U_GC_L_MASK, kCombining = U_GC_M_MASK, kNumerals = U_GC_N_MASK,
                   kMarks = U_GC_P_MASK | U_GC_S_MASK, kSpaces = U_GC_Z_MASK | U_GC_CC_MASK,
                   kInvisible = U_GC_CF_MASK, kCurrencies = U_GC_SC_MASK, kModifiers = U_GC_SK_MASK;

bool is_in(char32_t point, uint32_t categories) {
  return (U_GET_GC_MASK(static_cast<UChar32>(point)) & categories) != 0;
}
// NOLINTEND(bugprone-signed-bitwise)

bool parts_words(char32_t point) { return is_in(point, kSpaces) || point == U'\u200B'; }

/// A sign that is read aloud as a word.
bool is_spoken(char32_t point) {
  return is_in(point, kCurrencies) || is_one_of(point, U"#%&*+=@°§×÷‰٪℃℉№＃％＆＊＋＝＠");
}

/// A mark that belongs to its word wherever it stands in it, such as Hebrew's geresh or a tone bar.
bool is_letter_like(char32_t point) {
  if (point < 0x80 || is_one_of(point, kApostrophes) || is_one_of(point, kArmenianIntonation)) {
    return false;
  }
  const auto code = static_cast<UChar32>(point);
  if (is_in(point, kModifiers)) return u_hasBinaryProperty(code, UCHAR_EMOJI_MODIFIER) == 0;
  return u_getIntPropertyValue(code, UCHAR_WORD_BREAK) == U_WB_ALETTER;
}

/// Decides on each character of one transcript, and records what changes.
class MarkRemover {
 public:
  MarkRemover(std::u32string points, const Normalization& rules, Normalized& result)
      : points_(std::move(points)), rules_(rules), result_(result) {}

  /// The words, with single spaces between them.
  std::u32string run() {
    if (!rules_.keep_punctuation) {
      blank_annotations();
      unify_apostrophes();
    }
    std::u32string words;
    bool space_due = false;
    for (size_t i = 0; i < points_.size(); ++i) {
      const char32_t point = points_[i];
      const Fate fate = judge(i, !words.empty() && !space_due);
      if (fate == Fate::kBecomesSpace) space_due = !words.empty();
      if (fate != Fate::kStays) continue;
      if (std::exchange(space_due, false)) words += U' ';
      words += point;
      const bool numeral = is_in(point, kNumerals) || is_spoken(point);
      if (numeral && !is_kept(point)) result_.has_numerals = true;
    }
    return words;
  }

 private:
  enum class Fate { kStays, kVanishes, kBecomesSpace };

  /// The character at `place`, or a space beyond either end.
  char32_t at(size_t place) const { return place < points_.size() ? points_[place] : U' '; }

  bool is_kept(char32_t point) const { return is_one_of(point, rules_.kept_marks); }

  bool is_word_part(char32_t point) const {
    return is_in(point, kLetters | kCombining | kNumerals) || is_kept(point) ||
           is_letter_like(point);
  }

  void record(Kind kind, char32_t before, std::string after = "") {
    result_.changes.push_back({kind, to_utf8({&before, 1}), std::move(after)});
  }

  void blank_annotations() {
    constexpr std::u32string_view kOpening = U"[<{［＜｛", kClosing = U"]>}］＞｝";
    std::array<bool, kOpening.size()> never_closed{};
    for (size_t start = 0; (start = points_.find_first_of(kOpening, start)) != points_.npos;
         ++start) {
      const size_t kind = kOpening.find(points_[start]);
      if (never_closed.at(kind) || is_kept(points_[start])) continue;
      const size_t end = points_.find(kClosing[kind], start);
      never_closed.at(kind) = end == points_.npos;
      if (end == points_.npos) continue;
      const size_t length = end - start + 1;
      result_.changes.push_back({Kind::kAnnotationRemoved, to_utf8(points_.substr(start, length))});
      std::fill_n(points_.begin() + start, length, U' ');
    }
  }

  /// Leaves the apostrophes that belong to a word, as in 'TIS, DON'T and BOYS', in their ASCII
  /// form. A pair around words is a quotation.
  void unify_apostrophes() {
    std::vector<std::pair<size_t, char32_t>> found;
    std::optional<size_t> opening;
    for (size_t i = 0; i < points_.size(); ++i) {
      if (!is_one_of(points_[i], kApostrophes) || is_kept(points_[i])) continue;
      found.emplace_back(i, points_[i]);
      if (is_inside_word(i)) {
        points_[i] = U'\'';
        continue;
      }
      const bool before = is_word_part(at(i - 1)), after = is_word_part(at(i + 1));
      points_[i] = before || after ? U'\'' : U' ';
      if (after && !before) opening = i;
      if (!after && opening) {
        points_[*opening] = points_[i] = U' ';
        opening.reset();
      }
    }
    for (const auto& [place, written] : found) {
      if (points_[place] == U' ') {
        record(Kind::kPunctuationRemoved, written);
      } else if (written != U'\'') {
        record(Kind::kApostropheUnified, written, "'");
      }
    }
  }

  /// Whether the mark at `place` stands between two letters of one word, alone or beside another
  /// such mark, as in Mohawk's a:'a.
  bool is_inside_word(size_t place) const {
    const auto is_mark = [&](size_t i) { return is_in(at(i), kMarks) && !is_word_part(at(i)); };
    const size_t first = is_mark(place - 1) ? place - 1 : place;
    const size_t last = is_mark(place + 1) ? place + 1 : place;
    size_t base = first - 1;
    while (is_in(at(base), kCombining)) --base;
    const char32_t before = at(base), after = at(last + 1);
    if (last - first > 1 || !is_in(before, kLetters) || !is_in(after, kLetters)) return false;
    // As in "the end.Next", where only a space is missing.
    const bool begins_sentence =
        u_islower(static_cast<UChar32>(before)) != 0 && u_isupper(static_cast<UChar32>(after)) != 0;
    for (size_t i = first; i <= last; ++i) {
      const char32_t mark = points_[i];
      if (is_one_of(mark, kSentenceEnds) && (begins_sentence || first != last)) return false;
      const bool spells = is_one_of(mark, kSpellingMarks) || is_one_of(mark, kApostrophes);
      if (!stays_one_word(before, spells ? U'·' : mark, after)) return false;
    }
    return true;
  }

  /// `continues_word` says whether the last character that stayed is in the same word.
  Fate judge(size_t place, bool continues_word) {
    const char32_t point = points_[place];
    if (is_kept(point)) return Fate::kStays;
    if (parts_words(point)) {
      if (point != U' ') record(Kind::kSpaceUnified, point);
      return Fate::kBecomesSpace;
    }
    if (is_in(point, kInvisible)) {
      if (continues_word && is_one_of(point, kJoiners)) return Fate::kStays;
      record(Kind::kInvisibleRemoved, point);
      return Fate::kVanishes;
    }
    // A combining character goes with its removed base, such as an emoji's variation selector.
    if (is_in(point, kCombining) && !continues_word && is_in(at(place - 1), kMarks)) {
      record(Kind::kInvisibleRemoved, point);
      return Fate::kVanishes;
    }
    return is_in(point, kMarks) ? judge_mark(place, continues_word) : Fate::kStays;
  }

  Fate judge_mark(size_t place, bool continues_word) {
    const char32_t mark = points_[place], next = at(place + 1);
    if (!is_one_of(mark, kLabelBoundaries)) {
      const bool inside_number = is_in(at(place - 1), kNumerals) && is_in(next, kNumerals);
      if (rules_.keep_punctuation || mark == U'\'' || is_spoken(mark) || inside_number) {
        return Fate::kStays;
      }
      if (is_one_of(mark, kArmenianIntonation)) {
        record(Kind::kPunctuationRemoved, mark);
        return Fate::kVanishes;
      }
      if (is_letter_like(mark) ? continues_word || is_in(next, kLetters) : is_inside_word(place)) {
        record(Kind::kMarkKept, mark);
        return Fate::kStays;
      }
    }
    record(Kind::kPunctuationRemoved, mark);
    return Fate::kBecomesSpace;
  }

  std::u32string points_;
  const Normalization& rules_;
  Normalized& result_;
};

std::string compose_and_record(std::string_view transcript, UnicodeForm form, Normalized& result) {
  std::string composed = compose(transcript, form);
  if (composed == transcript) return composed;
  for (const std::string_view word : split_words(transcript)) {
    if (std::string after = compose(word, form); after != word) {
      result.changes.push_back({Kind::kUnicodeForm, std::string(word), std::move(after)});
    }
  }
  return composed;
}

}  // namespace

Normalized normalize(std::string_view transcript, const Normalization& rules) {
  Normalized result;
  const std::string composed = compose_and_record(transcript, rules.form, result);
  const std::string words = to_utf8(MarkRemover(to_code_points(composed), rules, result).run());
  // A change of case, or a removed character, can leave a letter and its accent apart.
  result.words = compose(with_case(words, rules.letter_case, rules.language), rules.form);
  if (result.words != words) {
    const std::vector<std::string_view> before = split_words(words),
                                        after = split_words(result.words);
    const auto [was, is] = std::ranges::mismatch(before, after);
    if (was != before.end() && is != after.end()) {
      result.changes.push_back(
          {rules.letter_case == LetterCase::kKeep ? Kind::kUnicodeForm : Kind::kCase,
           std::string(*was), std::string(*is)});
    }
  }
  return result;
}

}  // namespace fairtrain::text
