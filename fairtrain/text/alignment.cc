#include "fairtrain/text/alignment.h"

#include <algorithm>
#include <numeric>
#include <span>

#include <fmt/format.h>

#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::text {
namespace {

using Words = std::span<const std::string_view>;

enum class Step : uint8_t { kPair, kInsert, kDelete };

/// Appends the pairs, last first.
void align_backwards(Words heard, Words said, std::vector<WordPair>& pairs) {
  const size_t columns = said.size() + 1;
  std::vector<Step> steps((heard.size() + 1) * columns, Step::kDelete);
  std::vector<int64_t> above(columns), costs(columns);
  std::iota(costs.begin(), costs.end(), 0);
  for (size_t row = 1; row <= heard.size(); ++row) {
    std::swap(above, costs);
    costs[0] = row;
    steps[row * columns] = Step::kInsert;
    for (size_t i = 1; i < columns; ++i) {
      const int64_t paired = above[i - 1] + (heard[row - 1] == said[i - 1] ? 0 : 1);
      costs[i] = std::min({paired, above[i] + 1, costs[i - 1] + 1});
      if (costs[i] == costs[i - 1] + 1) continue;
      steps[row * columns + i] = above[i] < above[i - 1] ? Step::kInsert : Step::kPair;
    }
  }
  for (size_t row = heard.size(), i = said.size(); row + i > 0;) {
    const Step step = steps[row * columns + i];
    pairs.push_back({.reference = step == Step::kInsert ? "" : said[--i],
                     .hypothesis = step == Step::kDelete ? "" : heard[--row]});
  }
}

char mark_of(const WordPair& pair) {
  if (pair.reference.empty()) return 'I';
  if (pair.hypothesis.empty()) return 'D';
  return pair.reference == pair.hypothesis ? ' ' : 'S';
}

size_t count_letters(std::string_view word) { return split_code_points(word).size(); }

std::vector<WordPair> align(Words heard, Words said) {
  // A common beginning and end are matched first, which also decides some ties.
  const auto [heard_begin, said_begin] = std::ranges::mismatch(heard, said);
  auto heard_end = heard.end(), said_end = said.end();
  std::vector<WordPair> pairs;
  while (heard_end != heard_begin && said_end != said_begin && heard_end[-1] == said_end[-1]) {
    pairs.push_back({*--said_end, *--heard_end});
  }
  align_backwards({heard_begin, heard_end}, {said_begin, said_end}, pairs);
  for (auto word = said_begin; word != said.begin(); --word) pairs.push_back({word[-1], word[-1]});
  std::ranges::reverse(pairs);
  return pairs;
}

std::vector<std::string_view> letters_of(std::string_view text) {
  std::vector<std::string_view> letters;
  for (const std::string_view word : split_fields(text)) {
    std::ranges::copy(split_code_points(word), std::back_inserter(letters));
  }
  return letters;
}

}  // namespace

std::vector<WordPair> align_words(std::string_view hypothesis, std::string_view reference) {
  return align(split_fields(hypothesis), split_fields(reference));
}

std::string respace(std::string_view hypothesis, std::string_view reference) {
  std::string text;
  for (const WordPair& pair : align(letters_of(hypothesis), letters_of(reference))) {
    if (pair.hypothesis.empty()) continue;
    const bool right = pair.hypothesis == pair.reference;
    const std::string_view whole = right ? reference : hypothesis;
    const size_t place = (right ? pair.reference : pair.hypothesis).data() - whole.data();
    if (!text.empty() && (place == 0 || trim(whole.substr(place - 1, 1)).empty())) text += ' ';
    text += pair.hypothesis;
  }
  return text;
}

void Edits::count(const std::vector<WordPair>& alignment) {
  substitutions += std::ranges::count(alignment, 'S', mark_of);
  insertions += std::ranges::count(alignment, 'I', mark_of);
  deletions += std::ranges::count(alignment, 'D', mark_of);
}

std::string show_alignment(const std::vector<WordPair>& alignment) {
  constexpr size_t kColumns = 90;
  std::string text, said, heard, marks;
  const auto end_block = [&] {
    for (const std::string& line : {"REF:" + said, "HYP:" + heard, "    " + marks}) {
      text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    said = heard = marks = "";
  };
  for (const WordPair& pair : alignment) {
    const size_t width = std::max(count_letters(pair.reference), count_letters(pair.hypothesis));
    if (!marks.empty() && marks.size() + width >= kColumns) end_block();
    const auto cell = [&](std::string_view word) {
      return fmt::format(" {}{}", word,
                         std::string(width - count_letters(word), word.empty() ? '*' : ' '));
    };
    said += cell(pair.reference);
    heard += cell(pair.hypothesis);
    marks += cell(std::string(1, mark_of(pair)));
  }
  end_block();
  return text;
}

}  // namespace fairtrain::text
