#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "fairtrain/prepare/split.h"

namespace fairtrain::prepare {

/// The name of a data folder's SentencePiece model.
inline constexpr const char* kPieceModelName = "sentencepiece.model";

/// The bytes of a unigram or BPE model with at most `size` pieces. It learns them from the training
/// subsets, or from the only subset, and it has a piece for each character of the other subsets
/// too. Throws UserError.
std::string train_piece_model(std::span<const Subset> subsets, int64_t size, bool bpe);

}  // namespace fairtrain::prepare
