#include "fairtrain/ops/lattice.h"

#include <cmath>

#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/custom_function.h>

#include "fairtrain/ops/host_threads.h"

namespace fairtrain::ops {
namespace {

double add_logs(double first, double second) {
  if (first == -INFINITY && second == -INFINITY) return first;
  return std::max(first, second) + std::log1p(std::exp(-std::abs(first - second)));
}

/// One utterance of a Lattice in fp64 on the host. Writes its part of `sums`.
void sum_utterance(const Lattice& lattice, int64_t utterance, const LatticeSums& sums) {
  const int64_t frames = lattice.frames[utterance], symbols = lattice.symbols[utterance];
  const auto symbol_arcs = lattice.symbol_arcs.accessor<double, 3>(),
             blank_arcs = lattice.blank_arcs.accessor<double, 3>();
  const auto starts = lattice.starts.accessor<int64_t, 2>();
  const auto first = [&](int64_t t) { return starts[utterance][t]; };
  const auto last = [&](int64_t t) {
    return std::min(first(t) + symbol_arcs.size(2) - 1, symbols);
  };
  const auto symbol = [&](int64_t u, int64_t t) { return symbol_arcs[utterance][t][u - first(t)]; };
  const auto blank = [&](int64_t u, int64_t t) { return blank_arcs[utterance][t][u - first(t)]; };

  // The log weights of all paths to each node, and from it.
  using Table = std::vector<std::vector<double>>;
  Table to(frames + 1, std::vector<double>(symbols + 2, -INFINITY)), from = to;
  to[0][0] = from[frames][symbols] = 0;
  for (int64_t t = 0; t < frames; ++t) {
    for (int64_t u = first(t); u <= last(t); ++u) {
      to[t][u + 1] = add_logs(to[t][u + 1], to[t][u] + symbol(u, t));
      to[t + 1][u] = to[t][u] + blank(u, t);
    }
  }
  const double total = to[frames][symbols];
  sums.losses.accessor<double, 1>()[utterance] = -total;

  auto of_symbols = sums.symbol_occupancy.accessor<double, 3>(),
       of_blanks = sums.blank_occupancy.accessor<double, 3>();
  for (int64_t t = frames - 1; t >= 0; --t) {
    for (int64_t u = last(t); u >= first(t); --u) {
      const double by_symbol = symbol(u, t) + from[t][u + 1],
                   by_blank = blank(u, t) + from[t + 1][u];
      from[t][u] = add_logs(by_symbol, by_blank);
      of_symbols[utterance][t][u - first(t)] = std::exp(to[t][u] + by_symbol - total);
      of_blanks[utterance][t][u - first(t)] = std::exp(to[t][u] + by_blank - total);
    }
  }
}

LatticeSums sum_lattice_reference(Lattice lattice) {
  const at::TensorOptions given = lattice.symbol_arcs.options();
  const std::vector<int64_t> shape = lattice.symbol_arcs.sizes().vec();
  lattice.symbol_arcs = lattice.symbol_arcs.cpu().to(at::kDouble);
  lattice.blank_arcs = lattice.blank_arcs.cpu().to(at::kDouble);
  lattice.starts =
      lattice.starts.defined() ? lattice.starts.cpu() : at::zeros({shape[0], shape[1]}, at::kLong);
  const LatticeSums sums{at::zeros({shape[0]}, at::kDouble), at::zeros(shape, at::kDouble),
                         at::zeros(shape, at::kDouble)};
  share_among_threads(shape[0],
                      [&](int64_t utterance) { sum_utterance(lattice, utterance, sums); });
  return {sums.losses.to(given), sums.symbol_occupancy.to(given), sums.blank_occupancy.to(given)};
}

/// The derivative of a loss by an arc's log weight is minus the arc's occupancy.
struct LatticeLoss : torch::autograd::Function<LatticeLoss> {
  static at::Tensor forward(torch::autograd::AutogradContext* context,
                            const at::Tensor& /*symbol_arcs*/, const at::Tensor& /*blank_arcs*/,
                            const LatticeSums& sums) {
    context->save_for_backward({sums.symbol_occupancy, sums.blank_occupancy});
    return sums.losses;
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 torch::autograd::variable_list gradients) {
    const torch::autograd::variable_list occupancies = context->get_saved_variables();
    const at::Tensor factors = gradients[0].neg().view({-1, 1, 1});
    return {occupancies[0].mul(factors), occupancies[1].mul(factors), {}};
  }
};

}  // namespace

LatticeSums sum_lattice(const Lattice& lattice, Kernels kernels) {
  Lattice constant = lattice;
  constant.symbol_arcs = lattice.symbol_arcs.detach();
  constant.blank_arcs = lattice.blank_arcs.detach();
  LatticeSums sums = kernels.has(TunedOp::kLattice) ? fused::sum_lattice(constant)
                                                    : sum_lattice_reference(std::move(constant));
  sums.losses = LatticeLoss::apply(lattice.symbol_arcs, lattice.blank_arcs, sums);
  return sums;
}

}  // namespace fairtrain::ops
