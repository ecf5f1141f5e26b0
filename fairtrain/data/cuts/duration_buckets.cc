#include "fairtrain/data/cuts/duration_buckets.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace fairtrain::data {

std::vector<Microbatch> batch_in_buckets(std::span<const int64_t> order,
                                         std::span<const int64_t> sizes, const BatchLimits& limits,
                                         int64_t buckets) {
  std::vector<int64_t> sorted;
  for (const int64_t id : order) sorted.push_back(sizes[id]);
  std::ranges::sort(sorted);
  const double share = std::reduce(sorted.begin(), sorted.end(), 0.0) / buckets;
  std::vector<int64_t> bounds;  // The largest size of each range but the last.
  double total = 0;
  for (const int64_t size : sorted) {
    total += size;
    if (total >= share * (bounds.size() + 1) && std::ssize(bounds) + 1 < buckets)
      bounds.push_back(size);
  }

  std::vector<std::vector<int64_t>> ranges(bounds.size() + 1);
  for (const int64_t id : order)
    ranges[std::ranges::lower_bound(bounds, sizes[id]) - bounds.begin()].push_back(id);
  std::vector<Microbatch> microbatches;
  std::vector<int64_t> left;
  for (const std::vector<int64_t>& range : ranges) {
    if (range.empty()) continue;
    std::ranges::move(batch_by_size(range, sizes, limits), std::back_inserter(microbatches));
    std::ranges::copy(microbatches.back(), std::back_inserter(left));
    microbatches.pop_back();
  }
  std::ranges::stable_sort(left, std::greater(), [&](int64_t id) { return sizes[id]; });
  std::ranges::move(batch_by_size(left, sizes, limits), std::back_inserter(microbatches));
  return microbatches;
}

}  // namespace fairtrain::data
