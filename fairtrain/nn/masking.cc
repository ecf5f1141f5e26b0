#include "fairtrain/nn/masking.h"

#include <ATen/ops/where.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::nn {
namespace {

using Rows = std::vector<std::vector<int64_t>>;

std::vector<int64_t> end_to_end(const Rows& rows, const std::vector<int64_t>& lengths) {
  const std::vector<int64_t> starts = ops::starts_of(lengths);
  std::vector<int64_t> positions;
  for (size_t row = 0; row < rows.size(); ++row) {
    for (const int64_t position : rows[row]) positions.push_back(starts[row] + position);
  }
  return positions;
}

/// One flag for each position of the rows, end to end.
at::Tensor flags_of(const Rows& rows, const std::vector<int64_t>& lengths, at::Device device) {
  std::vector<uint8_t> flags(ops::starts_of(lengths).back());
  for (const int64_t position : end_to_end(rows, lengths)) flags[position] = 1;
  return upload(flags, device).view(at::kBool);
}

}  // namespace

Masks Masks::draw(const data::MaskOptions& options, const std::vector<int64_t>& lengths,
                  int64_t width, RandomKey key) {
  Masks masks{.channels_first = options.channel_before};
  if (options.time.probability > 0) {
    masks.frames = data::draw_masks(lengths, options.time, key.child("time"));
  }
  if (options.channel.probability > 0) {
    const std::vector<int64_t> widths(lengths.size(), width);
    masks.channels = data::draw_masks(widths, options.channel, key.child("channels"));
  }
  return masks;
}

Masks Masks::piece(int64_t first, int64_t count) const {
  const auto part = [&](const Rows& all) {
    return all.empty() ? all : Rows(all.begin() + first, all.begin() + first + count);
  };
  return {part(frames), part(channels), channels_first};
}

void Masks::append(const Masks& more) {
  frames.insert(frames.end(), more.frames.begin(), more.frames.end());
  channels.insert(channels.end(), more.channels.begin(), more.channels.end());
  channels_first = more.channels_first;
}

std::vector<int64_t> Masks::packed_rows(const std::vector<int64_t>& lengths) const {
  return end_to_end(frames, lengths);
}

at::Tensor Masks::apply(const Packed& x, const at::Tensor& embedding) const {
  at::Tensor y = x.values;
  const auto zero_channels = [&] {
    if (channels.empty()) return;
    const std::vector<int64_t> widths(channels.size(), y.size(1));
    const at::Tensor flags = flags_of(channels, widths, y.device()).view({-1, y.size(1)});
    y = y.masked_fill(ops::take_rows(flags, ops::owners(x.lengths)), 0);
  };

  if (channels_first) zero_channels();
  if (!frames.empty()) {
    y = at::where(flags_of(frames, x.lengths, y.device()).unsqueeze(1), embedding, y);
  }
  if (!channels_first) zero_channels();
  return y;
}

}  // namespace fairtrain::nn
