#pragma once

#include <bit>
#include <cstdint>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

namespace fairtrain::data {

/// Shuffles as numpy.random.shuffle does after numpy.random.seed(seed). fairseq's batches of text,
/// and their order, follow from it.
template <class T>
void shuffle_as_numpy(std::vector<T>& items, int64_t seed) {
  std::mt19937 engine(static_cast<uint32_t>(seed));
  for (uint64_t last = items.size(); last-- > 1;) {
    const uint64_t mask = std::bit_ceil(last + 1) - 1;
    uint64_t other = engine() & mask;
    while (other > last) other = engine() & mask;
    std::swap(items[last], items[other]);
  }
}

/// numpy.random.permutation(count), after numpy.random.seed(seed).
inline std::vector<int64_t> numpy_permutation(int64_t count, int64_t seed) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  shuffle_as_numpy(numbers, seed);
  return numbers;
}

/// The numbers below `count`, sorted by what numpy_permutation() has in their place.
inline std::vector<int64_t> order_by_numpy_permutation(int64_t count, int64_t seed) {
  const std::vector<int64_t> ranks = numpy_permutation(count, seed);
  std::vector<int64_t> order(count);
  for (int64_t number = 0; number < count; ++number) order[ranks[number]] = number;
  return order;
}

}  // namespace fairtrain::data
