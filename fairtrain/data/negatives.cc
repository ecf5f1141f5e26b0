#include "fairtrain/data/negatives.h"

#include <numeric>

namespace fairtrain::data {

std::vector<int64_t> draw_negatives(std::span<const int64_t> targets,
                                    std::span<const int64_t> lengths, NegativeCounts counts,
                                    RandomKey key) {
  Random random(key);
  std::vector<int64_t> picks;
  picks.reserve(targets.size() * (1 + counts.total()));
  const int64_t all = std::reduce(lengths.begin(), lengths.end());
  int64_t start = 0;
  for (const int64_t target : targets) {
    for (; target >= start + lengths.front(); lengths = lengths.subspan(1))
      start += lengths.front();
    const auto draw = [&](int64_t count, int64_t first, int64_t size) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t other = size > 1 ? first + random.below(size - 1) : target - 1;
        picks.push_back(other >= target || size == 1 ? other + 1 : other);
      }
    };
    picks.push_back(target);
    draw(counts.own_utterance, start, lengths.front());
    draw(counts.whole_batch, 0, all);
  }
  return picks;
}

}  // namespace fairtrain::data
