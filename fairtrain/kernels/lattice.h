#pragma once

#include "fairtrain/kernels/parts.h"

namespace fairtrain::kernels {

/// A batch of transducer lattices, as ops/lattice.h describes them. Sums of paths are in fp64,
/// since an occupancy is the small difference of three large ones.
struct TransducerLattice {
  const float* symbol_arcs;  ///< [utterances, frames, width]
  const float* blank_arcs;
  const int64_t* starts;  ///< [utterances, frames], or null for zeros.
  const int64_t* sizes;   ///< [utterances, 2]: frames and symbols.
  /// [2, utterances, frames, width]: the log weight of all paths to a node, and of all from it.
  double* paths;
  int64_t utterances;
  int frames;
  int width;

  FT_KERNEL_CODE int frames_of(int64_t utterance) const {
    return static_cast<int>(sizes[2 * utterance]);
  }
  FT_KERNEL_CODE int symbols_of(int64_t utterance) const {
    return static_cast<int>(sizes[2 * utterance + 1]);
  }
  FT_KERNEL_CODE int start(int64_t utterance, int t) const {
    return starts != nullptr ? static_cast<int>(starts[utterance * frames + t]) : 0;
  }
  FT_KERNEL_CODE double* from_node() const { return paths + utterances * frames * width; }

  /// Where the node after `u` symbols and `t` frames is stored; -1 if it has no arcs.
  FT_KERNEL_CODE int64_t node(int64_t utterance, int u, int t) const {
    if (t < 0 || t >= frames_of(utterance) || u > symbols_of(utterance)) return -1;
    const int place = u - start(utterance, t);
    return place < 0 || place >= width ? -1 : (utterance * frames + t) * width + place;
  }

  /// The log weight of all paths from a node to the end.
  FT_KERNEL_CODE double onward(int64_t utterance, int u, int t) const {
    if (t == frames_of(utterance) && u == symbols_of(utterance)) return 0;
    const int64_t place = node(utterance, u, t);
    return place < 0 ? -INFINITY : from_node()[place];
  }
};

FT_KERNEL_CODE double log_add(double first, double second) {
  // A sum, so that a NaN is not lost.
  if (first == -INFINITY && second == -INFINITY) return first + second;
  return fmax(first, second) + log1pf(expf(-fabsf(static_cast<float>(first - second))));
}

/// Fills `paths`. The two directions of an utterance run side by side, each a diagonal at a time.
struct LatticePaths : TeamShape {
  TransducerLattice lattice;

  int64_t blocks() const { return 2 * lattice.utterances; }

  template <class Team>
  FT_KERNEL_CODE void operator()(Team& team, int64_t block) const {
    const int64_t utterance = block / 2;
    const bool from_end = block % 2 == 1;
    const int symbols = lattice.symbols_of(utterance),
              diagonals = lattice.frames_of(utterance) + symbols;
    for (int done = 0; done < diagonals; ++done) {
      const int diagonal = from_end ? diagonals - 1 - done : done;
      for (int u = team.rank(); u <= symbols; u += team.size()) {
        const int t = diagonal - u;
        const int64_t here = lattice.node(utterance, u, t);
        if (here < 0) continue;
        if (from_end) {
          lattice.from_node()[here] =
              log_add(lattice.symbol_arcs[here] + lattice.onward(utterance, u + 1, t),
                      lattice.blank_arcs[here] + lattice.onward(utterance, u, t + 1));
        } else {
          lattice.paths[here] =
              diagonal == 0
                  ? 0
                  : log_add(through(lattice.node(utterance, u - 1, t), lattice.symbol_arcs),
                            through(lattice.node(utterance, u, t - 1), lattice.blank_arcs));
        }
      }
      team.sync();
    }
  }

  FT_KERNEL_CODE double through(int64_t node, const float* arcs) const {
    return node < 0 ? -INFINITY : lattice.paths[node] + arcs[node];
  }
};

/// Writes each arc's occupancy and each utterance's loss, from the `paths`.
struct LatticeOccupancies : TeamShape {
  TransducerLattice lattice;
  float* of_symbols;  ///< [utterances, frames, width]
  float* of_blanks;
  float* losses;  ///< [utterances]

  FT_KERNEL_CODE int64_t nodes() const {
    return lattice.utterances * lattice.frames * lattice.width;
  }
  int64_t blocks() const { return divide_up(nodes(), kThreads); }

  template <class Team>
  FT_KERNEL_CODE void operator()(Team& team, int64_t block) const {
    for (int place = team.rank(); place < share_of(block, kThreads, nodes());
         place += team.size()) {
      const int64_t here = block * kThreads + place, row = here / lattice.width,
                    utterance = row / lattice.frames;
      const int t = static_cast<int>(row % lattice.frames),
                column = static_cast<int>(here % lattice.width);
      const int u = lattice.start(utterance, t) + column;
      const double total = lattice.onward(utterance, 0, 0);
      if (t == 0 && column == 0) losses[utterance] = static_cast<float>(-total);
      const bool exists = lattice.node(utterance, u, t) >= 0;
      const double before = exists ? lattice.paths[here] - total : 0;
      of_symbols[here] = exists ? expf(static_cast<float>(before + lattice.symbol_arcs[here] +
                                                          lattice.onward(utterance, u + 1, t)))
                                : 0;
      of_blanks[here] = exists ? expf(static_cast<float>(before + lattice.blank_arcs[here] +
                                                         lattice.onward(utterance, u, t + 1)))
                               : 0;
    }
  }
};

}  // namespace fairtrain::kernels
