#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/data/tokenizer_files.h"
#include "fairtrain/preprocess/vocabulary.h"

namespace fairtrain::preprocess {

/// The source or the target of a corpus.
struct Side {
  std::string language;    ///< Ends its files' names; may be empty with --only-source.
  std::string dictionary;  ///< A dict.txt or a Hugging Face model; empty to make one.
  VocabularyLimits limits;

  /// The text file of a split.
  std::string file(const std::string& prefix) const {
    return language.empty() ? prefix : prefix + '.' + language;
  }
};

struct Split {
  std::string name;    ///< Such as "train" or "valid1".
  std::string prefix;  ///< Its text files, less their language.
};

/// fairseq-preprocess's flags, checked.
struct Arguments {
  std::vector<Side> sides;    ///< The source, and the target unless there is none.
  std::vector<Split> splits;  ///< Training comes first.
  std::string folder = "data-bin";
  bool joined = false;
  std::vector<Side> pooled;  ///< Whose words a joined dictionary has, even with --only-source.
  bool only_dictionaries = false;
  int64_t threads = 1;
  data::TokenizerOptions bpe;
  std::string pair;  ///< "SOURCE-TARGET", as the outputs' names have it.

  /// Nothing if it printed the help or the version. Throws UserError.
  static std::optional<Arguments> parse(const std::vector<std::string>& argv);
};

}  // namespace fairtrain::preprocess
