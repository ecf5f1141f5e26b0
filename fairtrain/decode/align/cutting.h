#pragma once

#include <span>
#include <string>
#include <vector>

#include "fairtrain/decode/align/word_alignment.h"

namespace fairtrain::decode {

struct CuttingOptions {
  double max_seconds = 15;
  /// A piece is bad if any three words in a row have a lower mean score.
  double min_score = 0.5;
};

struct AlignedPiece {
  double start_seconds;
  double end_seconds;
  std::string text;
  std::string fault;  ///< Why it is unfit for training; empty if it is fit.
};

/// Cuts an aligned recording at each pause of half a second, around speech that the text lacks, and
/// at the longest pauses of what is still too long. Every word is in one piece.
std::vector<AlignedPiece> cut_into_pieces(std::span<const AlignedWord> words, double frame_seconds,
                                          const CuttingOptions& options);

}  // namespace fairtrain::decode
