#include "fairtrain/text/alignment.h"

#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "fairtrain/base/printable.h"
#include "fairtrain/text/edit_distance.h"
#include "fairtrain/text/fields.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::text {
namespace {

using Words = std::span<const std::string_view>;

char mark_of(const WordPair& pair) {
  if (pair.reference.empty()) return 'I';
  if (pair.hypothesis.empty()) return 'D';
  return pair.reference == pair.hypothesis ? ' ' : 'S';
}

size_t count_letters(std::string_view word) { return split_code_points(word).size(); }

std::vector<WordPair> align(Words hypothesis, Words reference) {
  std::vector<WordPair> pairs;
  auto next_hypothesis = hypothesis.begin(), next_reference = reference.begin();
  for (const EditStep step : edit_steps(hypothesis, reference)) {
    pairs.push_back({.reference = step == EditStep::kInsert ? "" : *next_reference++,
                     .hypothesis = step == EditStep::kDelete ? "" : *next_hypothesis++});
  }
  return pairs;
}

std::vector<std::string_view> letters_of(std::string_view text) {
  std::vector<std::string_view> letters;
  for (const std::string_view word : split_words(text)) {
    std::ranges::copy(split_code_points(word), std::back_inserter(letters));
  }
  return letters;
}

}  // namespace

std::vector<WordPair> align_words(std::string_view hypothesis, std::string_view reference) {
  return align(split_words(hypothesis), split_words(reference));
}

std::string respace(std::string_view hypothesis, std::string_view reference) {
  const std::string spaced_hypothesis = single_spaced(hypothesis);
  const std::string spaced_reference = single_spaced(reference);
  std::string text;
  for (const WordPair& pair : align(letters_of(spaced_hypothesis), letters_of(spaced_reference))) {
    if (pair.hypothesis.empty()) continue;
    const bool right = pair.hypothesis == pair.reference;
    const std::string_view whole = right ? spaced_reference : spaced_hypothesis;
    const size_t place = (right ? pair.reference : pair.hypothesis).data() - whole.data();
    if (!text.empty() && (place == 0 || whole[place - 1] == ' ')) text += ' ';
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
  std::string text, references, hypotheses, marks;
  const auto end_block = [&] {
    for (const std::string& line : {"REF:" + references, "HYP:" + hypotheses, "    " + marks}) {
      text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    references = hypotheses = marks = "";
  };
  for (const WordPair& pair : alignment) {
    const std::string reference = printable(pair.reference);
    const std::string hypothesis = printable(pair.hypothesis);
    const size_t width = std::max(count_letters(reference), count_letters(hypothesis));
    if (!marks.empty() && marks.size() + width >= kColumns) end_block();
    const auto cell = [&](std::string_view word) {
      return fmt::format(" {}{}", word,
                         std::string(width - count_letters(word), word.empty() ? '*' : ' '));
    };
    references += cell(reference);
    hypotheses += cell(hypothesis);
    marks += cell(std::string(1, mark_of(pair)));
  }
  end_block();
  return text;
}

}  // namespace fairtrain::text
