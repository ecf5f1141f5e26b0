#pragma once

#include <string>
#include <string_view>
#include <vector>

/// What ICU knows about text. Any thread may call these functions.
namespace fairtrain::text {

enum class UnicodeForm { kNfc, kNfkc, kNone };
enum class LetterCase { kUpper, kLower, kKeep };

bool is_utf8(std::string_view text);

/// A byte that is not UTF-8 becomes U+FFFD.
std::u32string to_code_points(std::string_view text);
std::string to_utf8(std::u32string_view points);

/// The stretches between spaces of any kind, no-break ones included. None is empty.
std::vector<std::string_view> split_words(std::string_view text);

/// As split_words(), but also at the separators U+001C to U+001F, which is where Python splits.
std::vector<std::string_view> split_tokens(std::string_view text);

/// `text` from the first to the last of its split_tokens().
std::string_view trim_spaces(std::string_view text);

/// The words of `text`, with one ASCII space between them.
std::string single_spaced(std::string_view text);

/// In NFC, Korean letters join into syllables, and accents with their letters. Here NFKC leaves
/// spacing accents such as ´ alone, since it would put a space before them. Text that is not UTF-8
/// stays as it is.
std::string compose(std::string_view text, UnicodeForm form = UnicodeForm::kNfc);

/// Parts Korean syllables into their letters, and accents from theirs. This is NFKD for Korean, and
/// NFD for every other script. `text` must be UTF-8.
std::string decompose(std::string_view text);

/// By the rules of `language`, an ISO 639 code that may be empty. Upper case loses no distinction:
/// Georgian stays as written, ß becomes ẞ, Greek keeps its accents, and ı stays unless the language
/// tells it from i. Text that is not UTF-8 stays as it is.
std::string with_case(std::string_view text, LetterCase letter_case,
                      const std::string& language = "");

/// Whether Unicode's word boundaries leave these three characters together, as in l·l.
bool stays_one_word(char32_t before, char32_t mark, char32_t after);

bool has_hangul(std::string_view text);

}  // namespace fairtrain::text
