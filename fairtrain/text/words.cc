#include "fairtrain/text/words.h"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::text {
namespace {

/// Each symbol is followed by `separator`; then every `marker` becomes `replacement`.
struct Spelling {
  std::string_view name;
  std::string_view separator;
  std::string_view marker;
  std::string_view replacement;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {"letter", "", "|", " "},
    {"sentencepiece", "", "\u2581", " "},
    {"wordpiece", "", "_", " "},
    {"silence", " ", "<SIL>", ""},
    {"_EOW", "", "_EOW", " "},
    {"subword_nmt", " ", "@@ ", ""},
    {"@@ ", " ", "@@ ", ""},
    {"@@", " ", "@@", ""},
    {"none", " ", " ", " "},
});

const Spelling& find_spelling(std::string_view name) {
  for (const Spelling& spelling : kSpellings) {
    if (spelling.name == name) return spelling;
  }
  throw UserError({.what = fmt::format("unknown post_process '{}'", name),

                   .fix = fmt::format("use one of '{}'", fmt::join(post_process_names(), "', '"))});
}

}  // namespace

const std::vector<std::string>& post_process_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    all.reserve(kSpellings.size());
    for (const Spelling& spelling : kSpellings) all.emplace_back(spelling.name);
    return all;
  }();
  return names;
}

std::string_view better_post_process(const Dictionary& dictionary, std::string_view post_process) {
  const auto parts_words = [&](const Spelling& spelling) {
    return !spelling.separator.empty() ||
           std::ranges::any_of(dictionary.symbols(), [&](const std::string& symbol) {
             return symbol.find(spelling.marker) != std::string::npos;
           });
  };
  if (parts_words(find_spelling(post_process))) return "";
  for (const std::string_view usual : {"letter", "sentencepiece"}) {
    if (parts_words(find_spelling(usual))) return usual;
  }
  return "none";
}

std::string join_symbols(const Dictionary& dictionary, std::span<const int64_t> symbols,
                         std::string_view post_process, std::string_view unknown) {
  const Spelling& spelling = find_spelling(post_process);
  const Dictionary::Specials& specials = dictionary.specials();
  std::string text;
  for (const int64_t index : symbols) {
    FT_CHECK(index >= 0 && index < dictionary.size(), "symbol {} is outside a dictionary of {}",
             index, dictionary.size());
    if (index == specials.blank || index == specials.pad || index == specials.end) continue;
    const bool respelled = index == specials.unknown && !unknown.empty();
    text.append(respelled ? unknown : dictionary.symbols()[index]).append(spelling.separator);
  }
  text = replace_all(text, spelling.marker, spelling.replacement);
  return fmt::format("{}", fmt::join(split_fields(text), " "));
}

}  // namespace fairtrain::text
