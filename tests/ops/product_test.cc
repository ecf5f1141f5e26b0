#include "fairtrain/ops/product.h"

#include <ATen/ops/linear.h>
#include <ATen/ops/randn.h>

#include "fairtrain/kernels/avx2_product.h"
#include "fairtrain/ops/sliding_product.h"
#include "tests/ops/settings.h"

namespace fairtrain::ops {
namespace {

TEST_P(Ops, LargeLinearLayersAreLibTorchs) {
  // One row, a few and many, with sizes that fill no whole tile or thread's share.
  for (const auto& [rows, inputs, outputs] : {std::tuple<int64_t, int64_t, int64_t>{1, 1030, 1027},
                                              {21, 259, 203},
                                              {301, 67, 90},
                                              {1100, 1000, 1}}) {
    expect_same([](const Tensors& t) { return plain_linear(t[0], {t[1], t[2]}); },
                [](const Tensors& t) { return at::linear(t[0], t[1], t[2]); },
                {{rows, inputs}, {outputs, inputs}, {outputs}});
  }
}

TEST_P(Ops, LargeSlidingProductsAreThoseInFp64) {
  for (const Sliding method : {Sliding::kByTerm, Sliding::kByPhase}) {
    const auto slide = [method](const Tensors& t) { return sliding_product(t[0], t[1], method); };
    expect_same(slide, slide, {{403, 140}, {210, 131}});
    expect_same(slide, slide, {{3, 203, 70}, {3, 175, 101}});
  }
}

/// Runs on any processor, unlike the choice in multiply_into().
TEST(Avx2Product, IsRightAcrossBlocksAndWritesNothingElse) {
  const auto view = [](const at::Tensor& x) {
    return kernels::Matrix{x.data_ptr<float>(), x.stride(0), x.stride(1)};
  };
  for (const auto& [rows, depth, columns] :
       {std::tuple<int64_t, int64_t, int64_t>{1, 1, 1}, {12, 256, 32}, {23, 515, 277}}) {
    for (const bool adds : {false, true}) {
      for (const at::Tensor& b : {at::randn({depth, columns}), at::randn({columns, depth}).t()}) {
        const at::Tensor a = at::randn({rows, depth + 3}).narrow(1, 0, depth);
        const at::Tensor whole = at::randn({rows + 6, columns + 16}),
                         expected = whole.to(at::kDouble);
        const auto corner = [height = rows, width = columns](const at::Tensor& x) {
          return x.narrow(0, 0, height).narrow(1, 0, width);
        };
        corner(expected).addmm_(a.to(at::kDouble), b.to(at::kDouble), adds ? 1 : 0);
        kernels::multiply_with_avx2(view(a), view(b), view(corner(whole)), rows, columns, depth,
                                    adds);
        // fp32 sums of up to 515 terms of size 1.
        EXPECT_LT(whole.sub(expected).abs().max().item<double>(), 2e-4);
      }
    }
  }
}

}  // namespace
}  // namespace fairtrain::ops
