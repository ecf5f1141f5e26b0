#include "fairtrain/search/best_candidates.h"

#include <cmath>

#include <ATen/ops/randn.h>
#include <gtest/gtest.h>

namespace fairtrain::search {
namespace {

TEST(BestCandidates, AreThoseOfAFullRanking) {
  constexpr int64_t kSentences = 5, kBeam = 3;
  for (const int64_t symbols : {7, 64, 65, 1000}) {
    const at::Tensor scores = at::randn({kSentences * kBeam, symbols}),
                     totals = at::randn({kSentences * kBeam});
    scores.select(1, symbols - 1).add_(2);  // The last block, which may be short, matters too.
    totals[1].fill_(-INFINITY);
    const auto [best, places] =
        scores.add(totals.unsqueeze(1)).view({kSentences, -1}).topk(2 * kBeam, 1);
    scores[1].fill_(NAN);
    const auto found = best_candidates(scores, totals, kBeam, 2 * kBeam);
    for (int64_t sentence = 0; sentence < kSentences; ++sentence) {
      for (int64_t rank = 0; rank < 2 * kBeam; ++rank) {
        const auto& [parent, token, total] = found.at(sentence).at(rank);
        EXPECT_EQ(parent * symbols + token, places[sentence][rank].item<int64_t>());
        EXPECT_EQ(total, best[sentence][rank].item<float>());
      }
    }
  }
}

}  // namespace

}  // namespace fairtrain::search
