#include "fairtrain/ops/similarity.h"

#include <ATen/ops/cosine_similarity.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/packing.h"
#include "tests/support/tensors.h"

namespace fairtrain::ops {
namespace {

using testing::relative_error;

TEST(PickedSimilarities, EqualThoseOfTheGatheredRowsWithTheirGradients) {
  for (const std::vector<int64_t>& lengths : {std::vector<int64_t>{4, 4, 4}, {5, 0, 2}}) {
    const std::vector<int64_t> offered = {3, 6, 4};
    const at::Tensor x = at::randn({starts_of(lengths).back(), 7}).requires_grad_();
    const at::Tensor candidates = at::randn({13, 7}).requires_grad_();
    const at::Tensor picks = at::randint(3, {x.size(0), 5}, at::kLong);
    const at::Tensor firsts = take_rows(upload(starts_of(offered), at::kCPU), owners(lengths));
    const at::Tensor gathered =
        candidates.index_select(0, picks.add(firsts.unsqueeze(1)).flatten()).view({-1, 5, 7});

    const at::Tensor weights = at::randn(picks.sizes());
    std::vector<std::vector<at::Tensor>> results;
    for (const at::Tensor& y : {picked_similarities({x, lengths}, {candidates, offered}, picks),
                                at::cosine_similarity(x.unsqueeze(1), gathered, 2)}) {
      x.mutable_grad() = candidates.mutable_grad() = at::Tensor();
      y.backward(weights);
      results.push_back({y, x.grad(), candidates.grad()});
    }
    for (size_t i = 0; i < 3; ++i) EXPECT_LT(relative_error(results[0][i], results[1][i]), 1e-5);
  }
}

}  // namespace
}  // namespace fairtrain::ops
