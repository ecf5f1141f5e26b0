#include <ATen/OpMathType.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>

#include "fairtrain/ops/depthwise.h"
#include "fairtrain/ops/lattice.h"
#include "fairtrain/ops/swoosh.h"
#include "tests/ops/settings.h"

namespace fairtrain::ops {
namespace {

TEST_P(Ops, DepthwiseConvolutionIsLibTorchs) {
  for (const TimePadding padding : {TimePadding{3, 3}, {6, 0}, {0, 2}}) {
    const auto ours = [&](const Tensors& t) {
      return depthwise_convolution(t[0], {t[1], t[2]}, padding);
    };
    const auto plain = [&](const Tensors& t) {
      return depthwise_convolution_reference(t[0], {t[1], t[2]}, padding);
    };
    expect_same(ours, plain, {{3, 21, 19}, {19, 1, 7}, {19}});
    expect_same(ours, plain, {{2, 5, 4, 35}, {35, 1, 7, 7}, {35}});
  }
}

TEST_P(Ops, TheTunedLatticeIsItsReferenceWholeAndInBands) {
  const std::vector<int64_t> frames{140, 1, 9}, symbols{135, 3, 0};
  const at::Tensor diagonal =
      at::arange(140, at::kLong).minimum(at::tensor(symbols).sub(3).clamp_min(0).unsqueeze(1));
  for (const bool bands : {false, true}) {
    const auto with = [&](Kernels kernels) {
      return [=](const Tensors& t) {
        const at::ScalarType wide = at::toOpMathType(t[0].scalar_type());
        return sum_lattice({t[0].to(wide), t[1].to(wide),
                            bands ? diagonal.to(t[0].device()) : at::Tensor(), frames, symbols},
                           kernels)
            .losses;
      };
    };
    const std::vector<int64_t> shape{3, 140, bands ? 4 : 136};
    expect_same(with(Kernels::fused()), with(Kernels::reference()), {shape, shape});
  }
}

TEST_P(Ops, SwooshWithDropoutIsItsReferenceAtAnyWidth) {
  for (const int64_t width : {5, 48}) {
    const at::Tensor factors = at::randn({3, width}).gt(0);
    for (const Kernels kernels : {Kernels::reference(), Kernels::fused()}) {
      expect_same(
          [&](const Tensors& t) {
            return swoosh(t[0].mul(8), kSwooshL, kernels, factors.to(t[0].options()));
          },
          [&](const Tensors& t) {
            return swoosh_reference(t[0].mul(8), kSwooshL, factors.to(at::kDouble));
          },
          {{3, 401, width}});
    }
  }
}

}  // namespace
}  // namespace fairtrain::ops
