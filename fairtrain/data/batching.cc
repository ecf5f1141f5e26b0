#include "fairtrain/data/batching.h"

#include <algorithm>
#include <functional>

#include "fairtrain/base/error.h"

namespace fairtrain::data {
namespace {

/// How many utterances from the front of `order` stay within the limits. At least one.
int64_t count_that_fit(std::span<const int64_t> order, std::span<const int64_t> sizes,
                       const BatchLimits& limits) {
  const int64_t most = std::min<int64_t>(order.size(), limits.max_utterances.value_or(INT64_MAX));
  int64_t count = 0;
  for (int64_t longest = 0; count < most; ++count) {
    longest = std::max(longest, sizes[order[count]]);
    if (limits.max_samples && longest > *limits.max_samples / (count + 1)) break;
  }
  return std::max<int64_t>(count, 1);
}

}  // namespace

std::vector<Microbatch> batch_by_size(std::span<const int64_t> order,
                                      std::span<const int64_t> sizes, const BatchLimits& limits) {
  FT_CHECK(limits.multiple > 0, "a batch size cannot be a multiple of {}", limits.multiple);
  std::vector<Microbatch> microbatches;
  while (!order.empty()) {
    int64_t count = count_that_fit(order, sizes, limits);
    if (count > limits.multiple) count -= count % limits.multiple;
    microbatches.emplace_back(order.begin(), order.begin() + count);
    order = order.subspan(count);
  }
  return microbatches;
}

std::vector<Microbatch> plan_microbatches(std::span<const int64_t> ids,
                                          std::span<const int64_t> sizes, const BatchLimits& limits,
                                          RandomKey key) {
  std::vector<int64_t> order(ids.begin(), ids.end());
  Random(key).shuffle(std::span(order));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t id) { return sizes[id]; });
  return batch_by_size(order, sizes, limits);
}

}  // namespace fairtrain::data
