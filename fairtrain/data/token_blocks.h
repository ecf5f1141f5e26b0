#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace fairtrain::data {

/// Where a stream of tokens may be cut into blocks: fairseq's `sample_break_mode`.
enum class BreakMode {
  kNone,         ///< Anywhere.
  kComplete,     ///< Between lines. A line that is too long is a block by itself.
  kCompleteDoc,  ///< As kComplete. An empty line also ends a block, and is dropped.
  kEos,          ///< After every line.
};

/// A stretch of the stream that all lines make, end to end.
struct TokenBlock {
  int64_t begin;
  int64_t end;
};

/// Cuts lines of these lengths, each counting its end symbol, into blocks of at most `size` tokens.
std::vector<TokenBlock> cut_token_blocks(std::span<const int64_t> lengths, int64_t size,
                                         BreakMode mode);

}  // namespace fairtrain::data
