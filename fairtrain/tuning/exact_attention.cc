#include "fairtrain/tuning/exact_attention.h"

#include <algorithm>
#include <cmath>

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>

#include "fairtrain/base/error.h"

namespace fairtrain::tuning {
namespace {

/// What dropout multiplies the attention weights by: [heads, queries, keys] for each sequence.
///
/// With keys and queries of zero, every weight is 1 / length. If a value is a unit vector and no
/// other has that component, the output shows that one key's weight after dropout. So each call
/// reveals as many keys as a head is wide.
std::vector<at::Tensor> read_dropout_factors(
    const at::Tensor& kvq, const std::vector<int64_t>& lengths,
    const std::function<at::Tensor(const at::Tensor&)>& attend) {
  const at::NoGradGuard no_gradients;
  const int64_t head_width = kvq.size(3);
  std::vector<at::Tensor> revealed;
  for (int64_t first = 0; first < std::ranges::max(lengths); first += head_width) {
    const at::Tensor probe = kvq.new_zeros(kvq.sizes());
    for (const at::Tensor& values : probe.select(1, 1).split_with_sizes(lengths)) {
      values.slice(0, first, first + head_width).diagonal(0, 0, 2).fill_(1);
    }
    revealed.push_back(attend(probe).reshape({kvq.size(0), -1, head_width}));
  }

  std::vector<at::Tensor> factors = at::cat(revealed, 2).split_with_sizes(lengths);
  for (at::Tensor& of_sequence : factors) {
    const int64_t length = of_sequence.size(0);
    of_sequence =
        of_sequence.narrow(2, 0, length).transpose(0, 1).to(kvq.scalar_type()).mul(length);
  }
  return factors;
}

void require_fair_dropout(const std::vector<at::Tensor>& factors, double dropout) {
  double count = 0, zeros = 0, sum = 0;
  for (const at::Tensor& of_sequence : factors) {
    count += static_cast<double>(of_sequence.numel());
    zeros += of_sequence.eq(0).sum().item<double>();
    sum += of_sequence.sum().item<double>();
  }
  // A library may round the probability to 8 bits, and so does bf16 the factor. Chance adds up to
  // six standard deviations.
  const double slack = 0.015 + 6 * std::sqrt(dropout * (1 - dropout) / count);
  const double share = zeros / count, mean = sum / count;
  if (std::abs(share - dropout) <= slack && std::abs(mean - 1) * (1 - dropout) <= slack) return;
  throw RunError({.what = fmt::format("a dropout of {:g} dropped {:.3f} of the attention weights, "
                                      "and left their sum at {:.3f}",
                                      dropout, share, mean)});
}

}  // namespace

at::Tensor exact_attention(const at::Tensor& kvq, const std::vector<int64_t>& lengths,
                           double dropout,
                           const std::function<at::Tensor(const at::Tensor& kvq)>& attend) {
  std::vector<at::Tensor> factors;
  if (dropout > 0) {
    factors = read_dropout_factors(kvq, lengths, attend);
    require_fair_dropout(factors, dropout);
  }
  std::vector<at::Tensor> outputs;
  for (const at::Tensor& sequence : kvq.split_with_sizes(lengths)) {
    const std::vector<at::Tensor> parts = sequence.permute({1, 2, 0, 3}).unbind(0);
    const at::Tensor &keys = parts[0], &values = parts[1], &queries = parts[2];
    at::Tensor weights = queries.bmm(keys.mT()).div(std::sqrt(kvq.size(3))).softmax(2);
    if (dropout > 0) weights = weights.mul(factors[outputs.size()]);
    outputs.push_back(weights.bmm(values).transpose(0, 1));
  }
  return at::cat(outputs).flatten(1);
}

}  // namespace fairtrain::tuning
