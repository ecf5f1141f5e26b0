#include "fairtrain/data/token_blocks.h"

#include <algorithm>
#include <numeric>

namespace fairtrain::data {

std::vector<TokenBlock> cut_token_blocks(std::span<const int64_t> lengths, int64_t size,
                                         BreakMode mode) {
  std::vector<TokenBlock> blocks;
  if (mode == BreakMode::kNone) {
    const int64_t total = std::reduce(lengths.begin(), lengths.end());
    for (int64_t begin = 0; begin < total; begin += size)
      blocks.push_back({begin, std::min(begin + size, total)});
    return blocks;
  }
  TokenBlock open{0, 0};
  const auto close = [&] {
    if (open.end > open.begin) blocks.push_back(open);
    open.begin = open.end;
  };
  for (const int64_t length : lengths) {
    const bool parts_documents = mode == BreakMode::kCompleteDoc && length == 1;
    if (mode == BreakMode::kEos || parts_documents || open.end - open.begin + length > size)
      close();
    open.end += length;
    if (parts_documents) open.begin = open.end;
  }
  close();
  return blocks;
}

}  // namespace fairtrain::data
