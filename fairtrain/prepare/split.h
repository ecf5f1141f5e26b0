#pragma once

#include <string>
#include <vector>

#include "fairtrain/prepare/corpus.h"

namespace fairtrain::prepare {

struct Subset {
  std::string name;
  std::vector<Utterance> utterances;
};

struct SplitOptions {
  double valid_percent = 5;
  double test_percent = 0;
  int64_t seed = 1;
};

/// Parts utterances into train, valid and test, in that order, less any that is empty. The splits
/// that the sources have stay. The percentages apply to utterances in no split, and to those of
/// train if the sources lack the split in question. Whole speakers are set aside where all are
/// known and some are small enough. Throws UserError if there are too few utterances.
std::vector<Subset> split_corpus(std::vector<Utterance> all, const SplitOptions& options);

}  // namespace fairtrain::prepare
