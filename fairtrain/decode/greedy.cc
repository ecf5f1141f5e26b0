#include "fairtrain/decode/greedy.h"

#include "fairtrain/text/dictionary.h"

namespace fairtrain::decode {

std::vector<int64_t> collapse_ctc(std::span<const int64_t> best_per_frame) {
  std::vector<int64_t> symbols;
  int64_t previous = text::Dictionary::kBlank;
  for (const int64_t symbol : best_per_frame) {
    if (symbol != previous && symbol != text::Dictionary::kBlank) symbols.push_back(symbol);
    previous = symbol;
  }
  return symbols;
}

}  // namespace fairtrain::decode
