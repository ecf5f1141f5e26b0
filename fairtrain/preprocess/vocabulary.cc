#include "fairtrain/preprocess/vocabulary.h"

#include <algorithm>

#include <fmt/format.h>

#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::preprocess {

using text::Dictionary;

Vocabulary::Vocabulary() {
  const Dictionary specials;
  for (const std::string& special : specials.symbols()) ids_.emplace(special, size_++);
}

void Vocabulary::add(std::string_view word, std::string_view rest_of_row) {
  ids_[std::string(word)] = size_++;
  file_text_ += fmt::format("{} {}\n", word, rest_of_row);
}

int32_t Vocabulary::id(std::string_view word) const {
  const auto found = ids_.find(word);
  return static_cast<int32_t>(found == ids_.end() ? Dictionary::kUnknown : found->second);
}

Vocabulary Vocabulary::of_counts(const WordTable& counts, const VocabularyLimits& limits) {
  Vocabulary made;
  std::vector<std::pair<int64_t, std::string_view>> ranked;
  for (const auto& [word, count] : counts) {
    if (count >= limits.least_count && !made.ids_.contains(word)) ranked.emplace_back(-count, word);
  }
  // The order of UTF-8's bytes is that of the code points.
  std::ranges::sort(ranked);
  for (const auto& [negated_count, word] : ranked) {
    if (limits.most_symbols > 0 && made.size() >= limits.most_symbols) break;
    made.add(word, std::to_string(-negated_count));
  }
  for (int64_t i = 0; limits.multiple > 1 && made.size() % limits.multiple != 0; ++i) {
    const std::string word = fmt::format("madeupword{:04}", i);
    if (!made.ids_.contains(word)) made.add(word, "0");
  }
  return made;
}

Vocabulary Vocabulary::read(const std::string& file) {
  const Dictionary checked = Dictionary::read(file);
  Vocabulary made;
  for_each_line(file, [&](std::string_view line, int64_t /*number*/) {
    if (trim(line).empty()) return;
    const std::string& word = checked.symbols().at(made.size());
    // What follows the word and its separator is its count, and perhaps fairseq's overwrite flag.
    const std::string_view rest = line.substr(line.find(word) + word.size());
    made.add(word, trim(rest.substr(rest.find_first_of("0123456789"))));
  });
  return made;
}

Vocabulary Vocabulary::of_symbols(const std::vector<std::string>& symbols) {
  Vocabulary made;
  const int64_t end = std::ssize(symbols) - (symbols.back() == Dictionary::kMaskSymbol ? 1 : 0);
  while (made.size() < end) made.add(symbols[made.size()], "1");
  return made;
}

}  // namespace fairtrain::preprocess
