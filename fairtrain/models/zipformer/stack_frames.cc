#include "fairtrain/models/zipformer/stack_frames.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include "fairtrain/core/upload.h"

namespace fairtrain::zipformer {
namespace {

/// [queries, keys]
at::Tensor beyond_chunks(int64_t frames, int64_t chunk, int64_t left_chunks, at::Device device) {
  const at::Tensor chunks =
      at::arange(frames, at::TensorOptions(device).dtype(at::kLong)).div(chunk, "floor");
  const at::Tensor behind = chunks.unsqueeze(1).sub(chunks);
  return left_chunks < 0 ? behind.lt(0) : behind.lt(0).logical_or(behind.gt(left_chunks));
}

/// `chunks` has each utterance's chunk length.
std::array<at::Tensor, 2> chunk_edges(std::vector<int64_t> chunks, int64_t kernel,
                                      const at::Tensor& x) {
  if (std::ranges::min(chunks) == std::ranges::max(chunks)) chunks.resize(1);
  const at::Tensor lengths = upload(chunks, x.device()).view({-1, 1, 1});
  const at::Tensor places =
                       at::arange(x.size(1), lengths.options()).unsqueeze(1).remainder(lengths),
                   taps = at::arange(kernel, lengths.options());
  return {places.eq(taps).to(x.scalar_type()),
          places.sub(lengths).add(kernel).eq(taps).to(x.scalar_type())};
}

}  // namespace

at::Tensor recall(at::Tensor& memory, const at::Tensor& x, int64_t most) {
  at::Tensor all = memory.defined() ? at::cat({memory, x}, 1) : x;
  memory = all.slice(1, std::max<int64_t>(all.size(1) - most, 0));
  return all;
}

at::Tensor position_table(const at::Tensor& offsets, int64_t width) {
  const double root = std::sqrt(width);
  const at::Tensor distance = offsets.to(at::kFloat);
  const at::Tensor angle =
      distance.abs().div(root).log1p().mul(distance.sign()).mul(2 * std::numbers::pi / root).atan();
  const at::Tensor angles = angle.unsqueeze(1).mul(at::arange(1, width / 2 + 1, angle.options()));
  at::Tensor table = at::stack({angles.cos(), angles.sin()}, 2).flatten(1);
  table.select(1, width - 1).fill_(1);
  return table;
}

StackFrames StackFrames::of(const Padded& x, const Shape& shape, int64_t stack, Chunking chunking,
                            std::optional<int64_t> streamed, const Run& run) {
  const StackShape& own = shape.stacks[stack];
  const int64_t frames = x.values.size(1), earlier = streamed.value_or(0) / own.downsampling;
  const int64_t chunk =
      shape.causal && chunking.size > 0 ? chunking.size / own.downsampling : frames;
  const at::Device device = x.values.device();
  StackFrames result{.remembered = streamed ? chunking.left_chunks() * chunk : 0};

  const int64_t keys = std::min(earlier, result.remembered) + frames;
  const at::Tensor table =
      position_table(at::arange(1 - keys, frames, x.values.options().dtype(at::kFloat)),
                     shape.position_width)
          .to(x.values.scalar_type());
  const std::string name = fmt::format("encoder.encoders.{}.{}encoder_pos", stack,
                                       own.downsampling > 1 ? "encoder." : "");
  result.positions =
      masked(table, run.chance.dropout(name, table.sizes(), schedules().position_dropout));

  if (const at::Tensor padding = padding_of(x.lengths, frames, device); padding.defined()) {
    result.hidden = padding.view({-1, 1, 1, frames});
    result.real = padding.logical_not().to(x.values.scalar_type()).unsqueeze(2);
  }
  if (chunk < frames) {
    const at::Tensor beyond = beyond_chunks(frames, chunk, chunking.left_chunks(), device);
    result.hidden = result.hidden.defined() ? result.hidden.logical_or(beyond) : beyond;
  }
  if (!shape.causal) return result;

  // An utterance that is shorter than a chunk is a whole chunk.
  result.chunk = std::min(chunk, earlier + frames);
  std::vector<int64_t> chunks;
  for (const int64_t length : x.lengths)
    chunks.push_back(run.reads_padding ? result.chunk : std::min(chunk, earlier + length));
  result.edges = chunk_edges(std::move(chunks), own.kernel, x.values);
  return result;
}

}  // namespace fairtrain::zipformer
