#pragma once

#include <algorithm>
#include <vector>

#include "fairtrain/base/random.h"
#include "fairtrain/core/pass.h"
#include "fairtrain/models/zipformer/regularisers.h"
#include "fairtrain/models/zipformer/shape.h"

namespace fairtrain::zipformer {

/// How far a frame of a causal model sees, in 50 Hz frames. -1 is no limit.
struct Chunking {
  int64_t size = -1;
  int64_t left_context = -1;

  /// The whole chunks before a frame's own that it sees; -1 for all.
  int64_t left_chunks() const {
    return left_context < 0 ? -1 : std::max<int64_t>(1, left_context / size);
  }
  bool streams() const { return size > 0 && left_context >= 0; }
};

/// How a model of some Shape runs.
struct Options {
  std::vector<int64_t> chunk_sizes = {-1};
  std::vector<int64_t> left_contexts = {-1};
  Regularisers::Mode regularisers = Regularisers::Mode::kAll;
  double batch_count_per_microbatch = 1;
  /// Padding reaches an utterance's last frames, as in icefall.
  bool reads_padding = false;
  bool recompute = false;

  static Options declare(const config::Reader& reader);
  /// Throws UserError unless every chunk size suits a causal model of this shape.
  void check_chunks(const Shape& shape) const;

  Chunking draw_chunking(RandomKey key) const;
  /// For decoding: the largest values that are limits.
  Chunking widest_chunking() const;
  /// icefall's measure of progress, which the regularisers' schedules follow.
  double batch_count(const Step& step) const;
};

}  // namespace fairtrain::zipformer
