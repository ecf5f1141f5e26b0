#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "fairtrain/decode/align/trellis.h"
#include "fairtrain/decode/ctc/pieces.h"

namespace fairtrain::decode {

struct AlignedWord {
  std::string text;
  int64_t begin = 0;  ///< In frames. A word of which the model can spell nothing has no length.
  int64_t end = 0;
  /// The mean over its symbols of the highest probability that each reaches in its frames. A
  /// character that the model lacks counts as 0.
  double score = 0;
  /// The stretch around the word in which the model hears nothing else.
  int64_t quiet_from = 0;
  int64_t quiet_until = 0;
  bool follows_other_speech = false;  ///< The model hears speech before it that the text lacks.
};

/// A text in a model's symbols.
class SpelledText {
 public:
  /// Each word is spelled with the longest pieces that fit, in whichever case the model has.
  SpelledText(std::vector<std::string> words, const Pieces& pieces);

  /// The characters that the model lacks, and how often each occurs.
  const std::map<std::string, int64_t>& unknown() const { return unknown_; }
  bool is_mostly_unknown() const;

  /// Throws UserError if the frames are too few.
  std::vector<AlignedWord> align(const SparseEmissions& emissions,
                                 const TrellisOptions& options) const;

 private:
  struct Word {
    std::string text;
    int64_t begin;  ///< Among `symbols_`, less any symbol that only separates words.
    int64_t end;
    int64_t unknown;
  };

  void mark_quiet(const SparseEmissions& emissions, std::vector<AlignedWord>& words) const;

  const Pieces& pieces_;
  std::vector<Word> words_;
  std::vector<int64_t> symbols_;
  std::map<std::string, int64_t> unknown_;
};

}  // namespace fairtrain::decode
