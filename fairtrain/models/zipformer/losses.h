#pragma once

#include "fairtrain/models/zipformer/model.h"
#include "fairtrain/ops/transducer.h"

namespace fairtrain::zipformer {

struct LossOptions {
  int64_t band_width;
  ops::Smoothing smoothing;
  double simple_scale;
  double ctc_scale;
  int64_t warmup_updates;

  static LossOptions declare(config::Section& criterion);
};

/// A batch's losses in nats, and what they came from. Those of a head that the model lacks are
/// undefined.
struct Losses {
  Padded encoded;
  ops::LatticeSums simple;
  ops::Bands bands;
  at::Tensor pruned;  ///< For each utterance.
  at::Tensor ctc;     ///< Summed.
  /// The weighted sum of them all. In the warm-up it moves from the simple loss to the pruned one.
  at::Tensor total;

  static Losses of(const Zipformer& model, const Batch& batch, Chunking chunking, const Run& run,
                   const LossOptions& options);
};

}  // namespace fairtrain::zipformer
