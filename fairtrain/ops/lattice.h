#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/core/kernels.h"

namespace fairtrain::ops {

/// The transducer lattices of a batch. From the node (u, t), after u symbols and t frames, a symbol
/// arc leads to (u + 1, t) and a blank arc to (u, t + 1). Paths run from (0, 0) to the utterance's
/// sizes, and end in a blank arc. At each frame only a band of nodes has arcs.
struct Lattice {
  /// Log weights, [utterances, frames, width], in fp32 or fp64. Place r is the node u = start + r.
  at::Tensor symbol_arcs;
  at::Tensor blank_arcs;
  at::Tensor starts;  ///< [utterances, frames]. Undefined if every band starts at 0.
  std::vector<int64_t> frames;
  std::vector<int64_t> symbols;
};

struct LatticeSums {
  at::Tensor losses;  ///< [utterances]: minus the log of the summed weights of all paths.
  /// Each arc's posterior probability, in the arcs' shape. These take no gradient.
  at::Tensor symbol_occupancy;
  at::Tensor blank_occupancy;
};

/// The reference sums in fp64 on the host, so it waits for a GPU. The tuned form does not.
LatticeSums sum_lattice(const Lattice& lattice, Kernels kernels);

namespace fused {

/// sum_lattice(), with no gradient. The arcs are fp32.
LatticeSums sum_lattice(const Lattice& lattice);

}  // namespace fused
}  // namespace fairtrain::ops
