#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fairtrain/text/dictionary.h"
#include "fairtrain/text/pieces.h"

/// Dictionaries as icefall numbers them, with the blank first.
namespace fairtrain::text {

/// The dictionary whose symbols() are `symbols`.
Dictionary transducer_tokens(const std::vector<std::string>& symbols);

/// A SentencePiece model's own numbering if that begins with <blk>. Otherwise <blk>, <sos/eos> and
/// <unk> go before its pieces.
Dictionary transducer_tokens(const PieceModel& model);

/// Reads a SentencePiece model if the name ends in .model, and otherwise tokens.txt, whose lines
/// are `symbol id`. Throws UserError.
Dictionary read_transducer_tokens(const std::filesystem::path& file);

/// The content of tokens.txt.
std::string to_token_table(const Dictionary& tokens);

}  // namespace fairtrain::text
