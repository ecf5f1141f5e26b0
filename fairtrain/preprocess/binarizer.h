#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/preprocess/vocabulary.h"
#include "fairtrain/text/tokenizer.h"

namespace fairtrain::preprocess {

struct BinarizedCounts {
  int64_t sentences = 0;
  int64_t tokens = 0;    ///< With each sentence's end symbol.
  int64_t replaced = 0;  ///< The tokens that became <unk>.
};

/// Reads text files on several threads, and counts or binarizes their words. Both throw UserError
/// for a file that cannot be read or is not UTF-8.
struct Binarizer {
  std::optional<text::Tokenizer> tokenizer;  ///< Without one, the text is already in symbols.
  int64_t threads = 1;

  WordTable count_words(const std::vector<std::string>& files) const;
  /// Writes PREFIX.bin and PREFIX.idx.
  BinarizedCounts binarize(const std::string& file, const Vocabulary& vocabulary,
                           const std::string& prefix) const;
};

}  // namespace fairtrain::preprocess
