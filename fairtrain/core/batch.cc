#include "fairtrain/core/batch.h"

#include "fairtrain/base/error.h"

namespace fairtrain {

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

Batch Batch::to(at::Device device) const {
  Batch moved = *this;
  for (auto& [name, stream] : moved.streams) {
    stream.values = stream.values.to(device, stream.values.scalar_type(), /*non_blocking=*/true);
  }
  return moved;
}

}  // namespace fairtrain
