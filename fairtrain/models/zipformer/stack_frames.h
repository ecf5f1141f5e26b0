#pragma once

#include <array>
#include <optional>
#include <vector>

#include "fairtrain/models/zipformer/blocks.h"
#include "fairtrain/models/zipformer/options.h"

namespace fairtrain::zipformer {

/// What a layer remembers of a stream's earlier frames. Each is [1, frames, channels], and
/// undefined at the start.
struct LayerMemory {
  at::Tensor keys;
  at::Tensor gated_values;
  std::array<at::Tensor, 2> values;
  std::array<at::Tensor, 2> convolution_inputs;
};

/// The frames in `memory`, and then `x`. The last `most` of those stay in `memory`.
at::Tensor recall(at::Tensor& memory, const at::Tensor& x, int64_t most);

/// The positions and masks of a stack's frames, which all its layers share.
struct StackFrames {
  /// A row for each offset from a query to a key, from the most negative.
  at::Tensor positions;
  /// The keys that a query does not see, broadcast to [utterances, heads, queries, keys]. May be
  /// undefined.
  at::Tensor hidden;
  /// 0 at padding and else 1, [utterances, frames, 1]. May be undefined.
  at::Tensor real;
  /// In a causal model, the frames of a chunk.
  int64_t chunk = 0;
  /// In a causal model, one-hot, each frame's place in a kernel that is laid against its chunk's
  /// start and against its end: [utterances or 1, frames, kernel].
  std::array<at::Tensor, 2> edges;
  /// In a stream, the earlier frames that attention remembers.
  int64_t remembered = 0;

  /// For the stack's input `x`. In a stream `x` is one chunk, after `streamed` 50 Hz frames.
  static StackFrames of(const Padded& x, const Shape& shape, int64_t stack, Chunking chunking,
                        std::optional<int64_t> streamed, const Run& run);
};

/// The encoding of each offset, [offsets, width], in fp32.
at::Tensor position_table(const at::Tensor& offsets, int64_t width);

}  // namespace fairtrain::zipformer
