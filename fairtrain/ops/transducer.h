#pragma once

#include "fairtrain/core/batch.h"
#include "fairtrain/ops/lattice.h"

/// The pruned transducer loss. A cheap joiner, which only adds two sets of logits, shows which
/// nodes of the lattice matter. The real joiner is then evaluated at those alone. The blank is
/// symbol 0.
namespace fairtrain::ops {

/// A batch of transcripts, and the frames that each is to be aligned with.
struct Alignments {
  Padded targets;  ///< Padded with blanks.
  std::vector<int64_t> frames;
  /// Whether the smoothing and the width of the bands follow from the whole batch, as in icefall,
  /// and not from each utterance alone.
  bool coupled = false;
};

/// The shares of an arc's log weight that come from one side alone.
struct Smoothing {
  double lm_scale = 0;
  double am_scale = 0;
};

/// The whole lattice under the cheap joiner. `acoustic` is [utterances, frames, symbols], and
/// `language` is [utterances, longest target + 1, symbols].
LatticeSums simple_transducer_loss(const at::Tensor& acoustic, const at::Tensor& language,
                                   const Alignments& alignments, Smoothing smoothing,
                                   Kernels kernels);

/// At each frame, the consecutive nodes that are kept.
struct Bands {
  at::Tensor starts;  ///< [utterances, frames]
  at::Tensor widths;  ///< [utterances, 1]
  /// [utterances, frames, widest]: each node's number of symbols, at most the longest target's.
  at::Tensor nodes;
};

/// The bands that hold the most of the simple lattice's paths, and that some path runs through.
/// They are `width` wide, or more for a transcript that would not fit otherwise.
Bands choose_bands(const LatticeSums& simple, const Alignments& alignments, int64_t width);

/// The rows of `language`, [utterances, longest target + 1, width], at Bands::nodes.
at::Tensor rows_in_bands(const at::Tensor& language, const Bands& bands);

/// Each utterance's loss, from the joiner's logits at Bands::nodes.
at::Tensor pruned_transducer_loss(const at::Tensor& logits, const Bands& bands,
                                  const Alignments& alignments, Kernels kernels);

}  // namespace fairtrain::ops
