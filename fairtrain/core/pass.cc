#include "fairtrain/core/pass.h"

#include <numeric>

#include <ATen/ops/cat.h>

namespace fairtrain {

Pass Pass::over(Batch batch, Step step, RandomKey key) {
  return {.parts = {{std::move(batch), key, key.child("dropout")}}, .step = std::move(step)};
}

Pass Pass::to(at::Device device) const {
  Pass moved = *this;
  for (Part& part : moved.parts) part.batch = part.batch.to(device);
  return moved;
}

int64_t Pass::utterances() const {
  int64_t count = 0;
  for (const Part& part : parts) count += part.batch.size();
  return count;
}

Padded Pass::joined(std::string_view name) const {
  std::vector<Padded> pieces;
  pieces.reserve(parts.size());
  for (const Part& part : parts) pieces.push_back(part.batch.stream(name));
  return pieces.size() == 1 ? pieces.front() : Padded::join(pieces);
}

std::vector<Packed> Pass::split(const Packed& all) const {
  if (parts.size() == 1) return {all};

  std::vector<Packed> pieces;
  std::vector<int64_t> rows;
  auto next = all.lengths.begin();
  for (const Part& part : parts) {
    const auto end = next + part.batch.size();
    pieces.push_back({.lengths = {next, end}});
    rows.push_back(std::reduce(next, end));
    next = end;
  }
  const std::vector<at::Tensor> values = all.values.split_with_sizes(rows);
  for (size_t i = 0; i < pieces.size(); ++i) pieces[i].values = values[i];
  return pieces;
}

Packed concatenate(const std::vector<Packed>& pieces) {
  if (pieces.size() == 1) return pieces.front();

  std::vector<at::Tensor> values;
  std::vector<int64_t> lengths;
  for (const Packed& piece : pieces) {
    values.push_back(piece.values);
    lengths.insert(lengths.end(), piece.lengths.begin(), piece.lengths.end());
  }
  return {at::cat(values), lengths};
}

}  // namespace fairtrain
