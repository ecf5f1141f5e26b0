#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/decode/ctc/emissions.h"
#include "fairtrain/decode/ctc/speller.h"

namespace fairtrain::decode {

/// What the search keeps at each frame. The defaults are about those of fairseq's validation.
struct Beam {
  int64_t hypotheses = 50;
  int64_t symbols = 50;  ///< How many of a frame's likeliest symbols are tried.
  double margin = 30;    ///< The beam threshold: how far below the best score to prune.
};

struct Hypothesis {
  std::vector<int64_t> symbols;
  std::vector<Word> words;  ///< Each word's span indexes `symbols`.
  /// ln P(symbols), summed over their CTC paths, plus the speller's score.
  double score = 0;
};

/// Prefix beam search: the best hypothesis that it finds. If none can end where the audio does, the
/// best one without its unfinished word.
Hypothesis beam_search(const Emissions& emissions, const Speller& speller, const Beam& beam);

/// As beam_search(), but returns every hypothesis of the final beam that can end with the audio.
std::vector<Hypothesis> beam_search_all(const Emissions& emissions, const Speller& speller,
                                        const Beam& beam);

}  // namespace fairtrain::decode
