#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace fairtrain::preprocess {

/// A hash table of words, in which a view can be looked up without a copy.
struct WordHash {
  using is_transparent = void;
  size_t operator()(std::string_view word) const { return std::hash<std::string_view>()(word); }
};
using WordTable = std::unordered_map<std::string, int64_t, WordHash, std::equal_to<>>;

/// Which words a new dictionary keeps.
struct VocabularyLimits {
  int64_t least_count = 0;
  int64_t most_symbols = -1;  ///< With the four specials; 0 or less for no limit.
  int64_t multiple = 8;       ///< Made-up words bring the size to a multiple of this.
};

/// A dictionary as preprocessing needs it: each word's id, and the text of its dict.txt.
class Vocabulary {
 public:
  /// The commonest words first, as fairseq orders them.
  static Vocabulary of_counts(const WordTable& counts, const VocabularyLimits& limits);
  /// From a dict.txt. Throws UserError.
  static Vocabulary read(const std::string& file);
  /// From a model's symbols, the specials included. A last <mask> is left for the task to add.
  static Vocabulary of_symbols(const std::vector<std::string>& symbols);

  int64_t size() const { return size_; }
  /// The word's id, or that of <unk>.
  int32_t id(std::string_view word) const;
  bool has_same_ids(const Vocabulary& other) const { return ids_ == other.ids_; }
  const std::string& file_text() const { return file_text_; }

 private:
  Vocabulary();
  void add(std::string_view word, std::string_view rest_of_row);

  WordTable ids_;
  int64_t size_ = 0;
  std::string file_text_;
};

}  // namespace fairtrain::preprocess
