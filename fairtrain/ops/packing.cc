#include "fairtrain/ops/packing.h"

#include <algorithm>
#include <cmath>

#include "fairtrain/core/upload.h"

namespace fairtrain::ops {

std::vector<int64_t> starts_of(std::span<const int64_t> lengths) {
  std::vector<int64_t> starts = {0};
  for (const int64_t length : lengths) starts.push_back(starts.back() + length);
  return starts;
}

std::vector<int64_t> runs(std::span<const int64_t> starts, std::span<const int64_t> lengths) {
  std::vector<int64_t> indices;
  for (size_t i = 0; i < lengths.size(); ++i) {
    for (int64_t step = 0; step < lengths[i]; ++step) indices.push_back(starts[i] + step);
  }
  return indices;
}

std::vector<int64_t> owners(std::span<const int64_t> lengths) {
  std::vector<int64_t> indices;
  for (size_t i = 0; i < lengths.size(); ++i) indices.insert(indices.end(), lengths[i], i);
  return indices;
}

at::Tensor take_rows(const at::Tensor& values, const std::vector<int64_t>& rows) {
  return values.index_select(0, upload(rows, values.device()));
}

at::Tensor without_padding(const Padded& padded) {
  std::vector<int64_t> starts;
  for (int64_t row = 0; row < padded.values.size(0); ++row)
    starts.push_back(row * padded.values.size(1));
  return take_rows(padded.values.flatten(0, 1), runs(starts, padded.lengths));
}

at::Tensor pad_rows(const Packed& packed) {
  const int64_t longest = std::ranges::max(packed.lengths);
  std::vector<int64_t> rows;
  int64_t start = 0;
  for (const int64_t length : packed.lengths) {
    for (int64_t place = 0; place < longest; ++place)
      rows.push_back(start + std::min(place, length - 1));
    start += length;
  }
  return take_rows(packed.values, rows).unflatten(0, {std::ssize(packed.lengths), longest});
}

at::Tensor padding_scores(const std::vector<int64_t>& lengths, const at::TensorOptions& options) {
  const int64_t longest = std::ranges::max(lengths);
  std::vector<float> scores;
  for (const int64_t length : lengths) {
    scores.insert(scores.end(), length, 0);
    scores.insert(scores.end(), longest - length, -INFINITY);
  }
  return upload(scores, options.device()).to(options.dtype()).view({-1, 1, 1, longest});
}

}  // namespace fairtrain::ops
