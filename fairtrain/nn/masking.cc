#include "fairtrain/nn/masking.h"

#include <ATen/ops/where.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::nn {

at::Tensor apply_masks(const Packed& frames, const at::Tensor& embedding,
                       const data::MaskOptions& options, const std::vector<int64_t>& whole_lengths,
                       int64_t first_row, RandomKey key) {
  at::Tensor x = frames.values;

  // One flag for each position of this piece's rows, end to end.
  const auto draw = [&](const std::vector<int64_t>& lengths, const data::SpanOptions& spans,
                        std::string_view name) {
    const auto masks = data::draw_masks(lengths, spans, key.child(name));
    std::vector<uint8_t> flags;
    for (int64_t row = first_row; row < first_row + std::ssize(frames.lengths); ++row) {
      const size_t start = flags.size();
      flags.resize(start + lengths[row]);
      for (const int64_t position : masks[row]) flags[start + position] = 1;
    }
    return upload(flags, x.device()).view(at::kBool);
  };
  const auto mask_channels = [&] {
    if (options.channel.probability == 0) return;
    const std::vector<int64_t> widths(whole_lengths.size(), x.size(1));
    const at::Tensor flags = draw(widths, options.channel, "channels").view({-1, x.size(1)});
    x = x.masked_fill(ops::take_rows(flags, ops::owners(frames.lengths)), 0);
  };

  if (options.channel_before) mask_channels();
  if (options.time.probability > 0) {
    x = at::where(draw(whole_lengths, options.time, "time").unsqueeze(1), embedding, x);
  }
  if (!options.channel_before) mask_channels();
  return x;
}

}  // namespace fairtrain::nn
