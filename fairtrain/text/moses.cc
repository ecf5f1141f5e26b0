#include "fairtrain/text/moses.h"

#include <algorithm>
#include <map>

#include <unicode/uchar.h>

#include "fairtrain/base/strings.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::text {
namespace {

bool made_of(std::u32string_view token, std::u32string_view marks) {
  return token.find_first_not_of(marks) == std::u32string_view::npos;
}

/// Whether the character is of a script that is written without spaces.
bool is_unspaced(char32_t point) {
  const auto width = u_getIntPropertyValue(static_cast<UChar32>(point), UCHAR_EAST_ASIAN_WIDTH);
  const bool wide = width == U_EA_WIDE || width == U_EA_FULLWIDTH;
  return wide && u_hasBinaryProperty(static_cast<UChar32>(point), UCHAR_EMOJI_PRESENTATION) == 0;
}

bool is_alphabetic(char32_t point) {
  return u_isUAlphabetic(static_cast<UChar32>(point)) != 0 && !is_unspaced(point);
}

bool opens_phrase(std::u32string_view token) {
  return std::ranges::all_of(token, [](char32_t point) {
    return u_charType(static_cast<UChar32>(point)) == U_CURRENCY_SYMBOL ||
           made_of({&point, 1}, U"([{¿¡");
  });
}

/// Whether `token` is elided before `next`, like the French l' before eau.
bool is_elided(std::u32string_view token, std::u32string_view next) {
  return token.size() > 1 && token.back() == '\'' && is_alphabetic(token[token.size() - 2]) &&
         is_alphabetic(next.front());
}

std::vector<std::u32string> unescaped_tokens(std::string_view tokens) {
  std::string line = replace_all(" " + std::string(tokens) + " ", " @-@ ", "-");
  for (const auto& [from, to] : {std::pair{"&bar;", "|"},
                                 {"&#124;", "|"},
                                 {"&lt;", "<"},
                                 {"&gt;", ">"},
                                 {"&bra;", "["},
                                 {"&ket;", "]"},
                                 {"&quot;", "\""},
                                 {"&apos;", "'"},
                                 {"&#91;", "["},
                                 {"&#93;", "]"},
                                 {"&amp;", "&"}}) {
    line = replace_all(line, from, to);
  }
  std::vector<std::u32string> words;
  for (const std::string_view word : split_tokens(line)) words.push_back(to_code_points(word));
  return words;
}

}  // namespace

std::string detokenize_moses(std::string_view tokens, std::string_view language) {
  const std::vector<std::u32string> words = unescaped_tokens(tokens);
  const bool english = language == "en";
  const bool elides = language == "fr" || language == "it" || language == "ga";
  std::map<std::u32string, bool> quote_is_open;
  std::u32string text;
  bool previous_joins = true;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::u32string& word = words[i];
    bool joins_left = false, joins_right = false;
    if (is_unspaced(word.front()) && language != "ko") {
      joins_left = i > 0 && is_unspaced(words[i - 1].back());
    } else if (opens_phrase(word) ||
               (elides && i + 1 < words.size() && is_elided(word, words[i + 1]))) {
      joins_right = true;
    } else if (made_of(word, U",.?!:;\\%}])")) {
      joins_left = language != "fr" || word.size() > 1 || !made_of(word, U"?!:;\\%");
      previous_joins = false;
    } else if (english && i > 0 && word.size() > 1 && word[0] == '\'' && is_alphabetic(word[1])) {
      joins_left = true;
    } else if (made_of(word, U"'\"„“`")) {
      bool& open = quote_is_open[made_of(word, U"„“") ? U"\"" : word];
      const bool possessive =
          english && !open && word == U"'" && i > 0 && words[i - 1].back() == 's';
      joins_left = open || possessive;
      joins_right = !joins_left;
      if (!possessive) open = !open;
    }
    if (i > 0 && !joins_left && !previous_joins) text += ' ';
    text += word;
    previous_joins = joins_right;
  }
  return to_utf8(text);
}

}  // namespace fairtrain::text
