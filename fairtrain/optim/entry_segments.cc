#include "fairtrain/optim/entry_segments.h"

#include <map>
#include <numeric>

#include <ATen/ops/segment_reduce.h>

#include "fairtrain/core/upload.h"

namespace fairtrain::optim {

EntrySegments::EntrySegments(const Parameters& parameters, Extent share)
    : width_(std::gcd(share.size(), int64_t{64})) {
  const std::vector<Parameters::Entry>& entries = parameters.entries();
  std::map<int64_t, int64_t> by_begin;
  for (int64_t index = 0; index < std::ssize(entries); ++index) {
    const Parameters::Entry& entry = entries[index];
    if (!entry.optimized() || entry.extent.within(share).size() == 0) continue;
    by_begin[entry.extent.begin - share.begin] = index;
    width_ = std::gcd(width_, entry.extent.begin - share.begin);
  }

  std::vector<int64_t> owners, lengths, segments(entries.size(), std::ssize(by_begin));
  for (auto place = by_begin.begin(); place != by_begin.end(); ++place) {
    const int64_t end = std::next(place) != by_begin.end() ? std::next(place)->first : share.size();
    segments[place->second] = std::ssize(lengths);
    lengths.push_back(end / width_ - std::ssize(owners));
    owners.resize(end / width_, place->second);
  }
  lengths.push_back(0);
  const at::Device device = parameters.runtime().device;
  owners_ = upload(owners, device);
  lengths_ = upload(lengths, device);
  segments_ = upload(segments, device);
}

at::Tensor EntrySegments::sums(const at::Tensor& rows) const {
  // `unsafe` is set, since the check of the lengths would wait for the device.
  return at::segment_reduce(rows.sum(1).to(at::kDouble), "sum", lengths_, {}, {}, /*axis=*/0,
                            /*unsafe=*/true, /*initial=*/0)
      .index_select(0, segments_)
      .to(at::kFloat);
}

}  // namespace fairtrain::optim
