#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/decode/ctc/emissions.h"
#include "fairtrain/decode/ctc/speller.h"

namespace fairtrain::decode {

/// What the search keeps at each frame. The defaults are about those of fairseq's validation.
struct Beam {
  int64_t hypotheses = 50;
  int64_t symbols = 50;  ///< The likeliest of the frame.
  double margin = 30;    ///< Below the best hypothesis.
};

struct Hypothesis {
  std::vector<int64_t> symbols;
  std::vector<Word> words;  ///< With their places among the symbols.
  /// ln P(symbols), summed over their CTC paths, plus the speller's score.
  double score = 0;
};

/// Prefix beam search: the best hypothesis that it finds. If none can end where the audio does, the
/// best one without its unfinished word.
Hypothesis beam_search(const Emissions& emissions, const Speller& speller, const Beam& beam);

/// The same search: every hypothesis of its last beam that can end there.
std::vector<Hypothesis> beam_search_all(const Emissions& emissions, const Speller& speller,
                                        const Beam& beam);

}  // namespace fairtrain::decode
