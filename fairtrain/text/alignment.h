#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fairtrain::text {

/// A word of the reference and the hypothesis word aligned with it. An insertion has no reference,
/// and a deletion no hypothesis.
struct WordPair {
  std::string_view reference;
  std::string_view hypothesis;
};

/// A cheapest alignment of the words; among equally cheap ones, jiwer's. It points into the
/// arguments.
std::vector<WordPair> align_words(std::string_view hypothesis, std::string_view reference);

/// `hypothesis`, with a space before each character that it has right if and only if the reference
/// has one there. In Korean, where spacing is loose, its word errors are the sWER's.
std::string respace(std::string_view hypothesis, std::string_view reference);

struct Edits {
  int64_t substitutions = 0;
  int64_t insertions = 0;
  int64_t deletions = 0;

  void count(const std::vector<WordPair>& alignment);
};

/// Lines headed REF and HYP with the words in columns, and below them S, I or D for each error. A
/// long alignment takes several such blocks.
std::string show_alignment(const std::vector<WordPair>& alignment);

}  // namespace fairtrain::text
