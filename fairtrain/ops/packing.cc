#include "fairtrain/ops/packing.h"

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

}  // namespace fairtrain::ops
