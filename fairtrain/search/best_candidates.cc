#include "fairtrain/search/best_candidates.h"

#include <algorithm>
#include <cmath>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

namespace fairtrain::search {

std::vector<std::vector<decode::SentenceBeam::Candidate>> best_candidates(const at::Tensor& scores,
                                                                          const at::Tensor& totals,
                                                                          int64_t beam,
                                                                          int64_t count) {
  // Ranking all the symbols is slow. The best lie in the blocks with the highest maxima, and
  // finding a maximum is fast, so only those blocks are ranked.
  constexpr int64_t kBlock = 64;
  const int64_t rows = scores.size(0), symbols = scores.size(1), sentences = rows / beam;
  const int64_t whole = symbols / kBlock * kBlock, blocks = (symbols + kBlock - 1) / kBlock;
  std::vector<at::Tensor> maxima;
  if (whole > 0) maxima.push_back(scores.narrow(1, 0, whole).unflatten(1, {-1, kBlock}).amax(2));
  if (whole < symbols)
    maxima.push_back(scores.narrow(1, whole, symbols - whole).amax(1, /*keepdim=*/true));
  const at::Tensor ranked = at::cat(maxima, 1)
                                .add_(totals.unsqueeze(1))
                                .nan_to_num_(-INFINITY, -INFINITY, -INFINITY)
                                .view({sentences, beam * blocks});
  const at::Tensor chosen =
      std::get<1>(ranked.topk(std::min(count, beam * blocks), 1)).unsqueeze(2);

  const at::Tensor parents = chosen.div(blocks, "floor");
  const at::Tensor tokens =
      chosen.remainder(blocks).mul(kBlock).add(at::arange(kBlock, chosen.options()));
  const at::Tensor places = parents.mul(symbols).add(tokens.clamp_max(symbols - 1)).flatten(1);
  const at::Tensor sums = scores.view({sentences, -1})
                              .gather(1, places)
                              .view(tokens.sizes())
                              .add_(totals.view({sentences, beam, 1}).gather(1, parents))
                              .masked_fill_(tokens.ge(symbols), -INFINITY)
                              .nan_to_num_(-INFINITY, -INFINITY, -INFINITY)
                              .flatten(1);
  const auto [best, where] = sums.topk(std::min(count, sums.size(1)), 1);

  // A double holds a place exactly, so one copy brings both to the host.
  const at::Tensor on_host =
      at::stack({best.to(at::kDouble), places.gather(1, where).to(at::kDouble)}, 2).cpu();
  const auto found = on_host.accessor<double, 3>();
  std::vector<std::vector<decode::SentenceBeam::Candidate>> candidates(sentences);
  for (int64_t sentence = 0; sentence < sentences; ++sentence) {
    for (int64_t rank = 0; rank < found.size(1); ++rank) {
      const auto place = static_cast<int64_t>(found[sentence][rank][1]);
      candidates[sentence].push_back(
          {place / symbols, place % symbols, static_cast<float>(found[sentence][rank][0])});
    }
  }
  return candidates;
}

}  // namespace fairtrain::search
