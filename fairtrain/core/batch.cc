#include "fairtrain/core/batch.h"

#include <algorithm>
#include <numeric>

#include "fairtrain/base/error.h"

namespace fairtrain {

Padded Padded::join(std::span<const Padded> pieces) {
  std::vector<int64_t> sizes = pieces.front().values.sizes().vec();
  sizes[0] = 0;
  for (const Padded& piece : pieces) {
    sizes[0] += piece.values.size(0);
    sizes[1] = std::max(sizes[1], piece.values.size(1));
  }
  Padded all{.values = pieces.front().values.new_zeros(sizes)};
  int64_t row = 0;
  for (const auto& [values, lengths] : pieces) {
    all.values.narrow(0, row, values.size(0)).narrow(1, 0, values.size(1)).copy_(values);
    all.lengths.insert(all.lengths.end(), lengths.begin(), lengths.end());
    row += values.size(0);
  }
  return all;
}

Lengths Lengths::of(std::vector<int64_t> rows) {
  const int64_t longest = std::ranges::max(rows);
  return {std::move(rows), longest};
}

int64_t Lengths::total() const { return std::reduce(rows.begin(), rows.end()); }

const Lengths& BatchShape::stream(std::string_view name) const {
  const auto found = streams.find(name);
  FT_CHECK(found != streams.end(), "the batch's shape has no stream '{}'", name);
  return found->second;
}

BatchShape BatchShape::piece(int64_t first, int64_t count) const {
  BatchShape part;
  for (const auto& [name, lengths] : streams) {
    const auto begin = lengths.rows.begin() + first;
    part.streams[name] = {{begin, begin + count}, lengths.padded};
  }
  return part;
}

void BatchShape::append(const BatchShape& other) {
  for (const auto& [name, more] : other.streams) {
    Lengths& own = streams[name];
    own.rows.insert(own.rows.end(), more.rows.begin(), more.rows.end());
    own.padded = std::max(own.padded, more.padded);
  }
}

BatchShape Batch::shape() const {
  BatchShape sizes;
  for (const auto& [name, stream] : streams) {
    sizes.streams[name] = {stream.lengths, stream.values.size(1)};
  }
  return sizes;
}

const Padded& Batch::stream(std::string_view name) const {
  const auto found = streams.find(name);
  FT_CHECK(found != streams.end(), "the batch has no stream '{}'", name);
  return found->second;
}

Batch Batch::piece(int64_t first, int64_t count) const {
  if (count == size()) return *this;
  const auto rows = [&](const std::vector<int64_t>& all) {
    return std::vector(all.begin() + first, all.begin() + first + count);
  };
  Batch part{.ids = rows(ids),
             .split_from = split_from ? split_from : std::make_shared<const Batch>(*this),
             .first_row = first_row + first};
  for (const auto& [name, stream] : streams) {
    part.streams[name] = {stream.values.narrow(0, first, count), rows(stream.lengths)};
  }
  return part;
}

Batch Batch::join(std::span<const Batch> batches) {
  Batch all;
  std::map<std::string, std::vector<Padded>> pieces;
  for (const Batch& batch : batches) {
    all.ids.insert(all.ids.end(), batch.ids.begin(), batch.ids.end());
    for (const auto& [name, stream] : batch.streams) pieces[name].push_back(stream);
  }
  for (const auto& [name, of_stream] : pieces) all.streams[name] = Padded::join(of_stream);
  return all;
}

Batch Batch::to(at::Device device) const {
  Batch moved = *this;
  for (auto& [name, stream] : moved.streams) {
    stream.values = stream.values.to(device, stream.values.scalar_type(), /*non_blocking=*/true);
  }
  return moved;
}

}  // namespace fairtrain
