#include "fairtrain/text/normalize.h"

#include <array>
#include <cstdlib>
#include <memory>
#include <optional>

#include <utf8proc.h>

#include "fairtrain/base/error.h"

namespace fairtrain::text {
namespace {

using Case = Normalization::Case;

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::optional<std::u32string> decode(std::string_view text) {
  std::u32string points;
  while (!text.empty()) {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t bytes = utf8proc_iterate(bytes_of(text), std::ssize(text), &point);
    if (bytes <= 0) return std::nullopt;
    points += static_cast<char32_t>(point);
    text.remove_prefix(bytes);
  }
  return points;
}

void append(std::string& text, char32_t point, Case letter_case) {
  auto code = static_cast<utf8proc_int32_t>(point);
  if (letter_case == Case::kUpper) code = utf8proc_toupper(code);
  if (letter_case == Case::kLower) code = utf8proc_tolower(code);
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
}

std::string to_form(std::string_view text, unsigned form) {
  if (text.empty()) return "";
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t bytes =
      utf8proc_map(bytes_of(text), std::ssize(text), &mapped,
                   static_cast<utf8proc_option_t>(form | UTF8PROC_STABLE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(mapped, std::free);
  FT_CHECK(bytes >= 0, "cannot normalise text: {}", utf8proc_errmsg(bytes));
  return {mapped, mapped + bytes};
}

/// Such as "Lu" or "Po".
std::string_view category(char32_t point) {
  return utf8proc_category_string(static_cast<utf8proc_int32_t>(point));
}

bool is_letter(char32_t point) { return category(point)[0] == 'L' || category(point)[0] == 'M'; }
bool is_numeral(char32_t point) { return category(point)[0] == 'N'; }
bool is_one_of(char32_t point, std::u32string_view some) { return some.find(point) != some.npos; }

/// A sign that is read aloud as a word.
bool is_spoken(char32_t point) {
  return category(point) == "Sc" || is_one_of(point, U"#%&*+=@°§×÷");
}

/// Returns whether there were any.
bool blank_annotations(std::u32string& points) {
  constexpr std::u32string_view kOpening = U"[<{", kClosing = U"]>}";
  bool found = false;
  for (size_t start = 0; (start = points.find_first_of(kOpening, start)) != points.npos; ++start) {
    const size_t end = points.find(kClosing[kOpening.find(points[start])], start);
    if (end == points.npos) continue;
    points.replace(start, end - start + 1, U" ");
    found = true;
  }
  return found;
}

/// Leaves the apostrophes that belong to a word, as in 'TIS, DON'T and BOYS'. A pair around words
/// is a quotation.
void blank_quotation_marks(std::u32string& points) {
  std::optional<size_t> opening;
  for (size_t i = 0; i < points.size(); ++i) {
    if (!is_one_of(points[i], U"'‘’`")) continue;
    const auto in_word = [&](size_t at) {
      return at < points.size() && (is_letter(points[at]) || is_numeral(points[at]));
    };
    const bool before = in_word(i - 1), after = in_word(i + 1);
    points[i] = before || after ? U'\'' : U' ';
    if (after && !before) opening = i;
    if (!after && opening) {
      points[*opening] = points[i] = U' ';
      opening.reset();
    }
  }
}

bool parts_words(const std::u32string& points, size_t at, bool keep_punctuation) {
  const char32_t point = points[at];
  const std::string_view kind = category(point);
  // The last two mark the ends of words in label files.
  if (kind[0] == 'Z' || kind == "Cc" || is_one_of(point, U"\u200B|\u2581")) return true;
  if (keep_punctuation || point == U'\'' || is_spoken(point)) return false;
  const bool inside_number =
      at > 0 && at + 1 < points.size() && is_numeral(points[at - 1]) && is_numeral(points[at + 1]);
  return (kind[0] == 'P' || kind[0] == 'S') && !inside_number;
}

}  // namespace

bool is_utf8(std::string_view text) { return decode(text).has_value(); }

Normalized normalize(std::string_view transcript, const Normalization& rules) {
  std::u32string points =
      decode(to_form(transcript, unsigned{UTF8PROC_COMPOSE} | UTF8PROC_COMPAT)).value();
  Normalized result;
  if (!rules.keep_punctuation) {
    result.lost_annotation = blank_annotations(points);
    blank_quotation_marks(points);
  }
  bool space_due = false;
  for (size_t i = 0; i < points.size(); ++i) {
    if (parts_words(points, i, rules.keep_punctuation)) {
      space_due = !result.words.empty();
      continue;
    }
    // Of the invisible marks only the joiners are part of a spelling, as in Persian.
    const bool joins = is_one_of(points[i], U"\u200C\u200D") && i > 0 && is_letter(points[i - 1]);
    if (category(points[i]) == "Cf" && !joins) continue;
    if (space_due) result.words += ' ';
    space_due = false;
    append(result.words, points[i], rules.letter_case);
    result.has_numerals = result.has_numerals || is_numeral(points[i]) || is_spoken(points[i]);
  }
  return result;
}

std::string compose(std::string_view text) {
  return is_utf8(text) ? to_form(text, UTF8PROC_COMPOSE) : std::string(text);
}

std::string decompose(std::string_view text) {
  return to_form(text, unsigned{UTF8PROC_DECOMPOSE} | UTF8PROC_COMPAT);
}

std::string with_case(std::string_view text, Case letter_case) {
  const std::optional<std::u32string> points = decode(text);
  if (!points) return std::string(text);
  std::string result;
  for (const char32_t point : *points) append(result, point, letter_case);
  return result;
}

}  // namespace fairtrain::text
