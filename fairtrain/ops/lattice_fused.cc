#include "fairtrain/core/upload.h"
#include "fairtrain/kernels/lattice.h"
#include "fairtrain/ops/fused_parts.h"
#include "fairtrain/ops/lattice.h"

namespace fairtrain::ops::fused {

LatticeSums sum_lattice(const Lattice& lattice) {
  const at::Tensor symbol_arcs = lattice.symbol_arcs.contiguous(),
                   blank_arcs = lattice.blank_arcs.contiguous();
  const at::Tensor starts = lattice.starts.defined() ? lattice.starts.contiguous() : at::Tensor();
  std::vector<int64_t> pairs;
  for (size_t i = 0; i < lattice.frames.size(); ++i)
    pairs.insert(pairs.end(), {lattice.frames[i], lattice.symbols[i]});
  const at::Tensor sizes = upload(pairs, symbol_arcs.device());
  const at::Tensor paths = symbol_arcs.new_empty({2, symbol_arcs.numel()}, at::kDouble);
  const auto lattice_in = [&](Call& call) {
    return kernels::TransducerLattice{.symbol_arcs = call.elements<float>(symbol_arcs),
                                      .blank_arcs = call.elements<float>(blank_arcs),
                                      .starts = call.elements<int64_t>(starts),
                                      .sizes = call.elements<int64_t>(sizes),
                                      .paths = call.elements<double>(paths),
                                      .utterances = symbol_arcs.size(0),
                                      .frames = static_cast<int>(symbol_arcs.size(1)),
                                      .width = width_of(symbol_arcs)};
  };
  Call sweep("fairtrain::lattice_paths");
  sweep.run(kernels::LatticePaths{.lattice = lattice_in(sweep)});

  LatticeSums sums{new_floats(symbol_arcs, {symbol_arcs.size(0)}),
                   new_floats(symbol_arcs, symbol_arcs.sizes()),
                   new_floats(symbol_arcs, symbol_arcs.sizes())};
  Call call("fairtrain::lattice_occupancies");
  call.run(kernels::LatticeOccupancies{.lattice = lattice_in(call),
                                       .of_symbols = call.elements<float>(sums.symbol_occupancy),
                                       .of_blanks = call.elements<float>(sums.blank_occupancy),
                                       .losses = call.elements<float>(sums.losses)});
  return sums;
}

}  // namespace fairtrain::ops::fused
