// Each packed op against the plain LibTorch op on one utterance at a time, in fp64.

#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/attention.h"
#include "fairtrain/ops/centred_convolution.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/ops/first_convolution.h"
#include "fairtrain/ops/packing.h"
#include "fairtrain/ops/strided_convolution.h"
#include "tests/ops/settings.h"

namespace fairtrain::ops {
namespace {

INSTANTIATE_TEST_SUITE_P(
    , Ops,
    ::testing::Values(Setting{at::kCPU, at::kFloat, 5e-6}, Setting{at::kCPU, at::kHalf, 1e-2},
                      Setting{at::kCPU, at::kBFloat16, 6e-2}, Setting{at::kCUDA, at::kFloat, 5e-6},
                      Setting{at::kCUDA, at::kHalf, 1e-2}, Setting{at::kCUDA, at::kBFloat16, 6e-2}),
    name_of);

/// conv1d on [frames, channels].
at::Tensor conv(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                int64_t stride, int64_t padding = 0) {
  return at::conv1d(x.t(), weight, bias, stride, padding, 1, x.size(1) / weight.size(1)).t();
}

TEST_P(Ops, StridedConvolution) {
  for (const auto& sizes : {std::pair{3, 2}, {2, 2}, {7, 3}, {2, 3}, {1, 1}}) {
    const int64_t kernel = sizes.first, stride = sizes.second, whole = (30 - kernel) / stride + 1;
    for (const Kernels kernels : {Kernels::reference(), Kernels::fused()}) {
      expect_same(
          [&](const Tensors& t) {
            return strided_convolution(t[0], t[1], stride, kernels).narrow(0, 0, whole);
          },
          [&](const Tensors& t) { return conv(t[0], t[1], {}, stride); },
          {{30, 5}, {6, 5, kernel}});
    }
  }
}

TEST(StridedConvolution, WideOneWithoutGradientsIsThatInFp64) {
  for (const int64_t rows : {4, 404}) {
    const at::Tensor x = at::randn({rows, 70}), weight = at::randn({260, 70, 3});
    const at::Tensor exact =
        strided_convolution(x.to(at::kDouble), weight.to(at::kDouble), 2, Kernels::reference());
    // fp32's rounding, over sums of 210 terms.
    EXPECT_LT(relative_error(strided_convolution(x, weight, 2, Kernels::reference()), exact), 2e-6);
  }
}

TEST_P(Ops, CentredConvolutionStaysWithinEachUtterance) {
  for (const std::vector<int64_t>& lengths : {std::vector<int64_t>{23, 1, 9}, {3, 2}, {1}}) {
    for (const int64_t kernel : {16, 7, 2}) {
      for (const int64_t fold : {1, 4, 16}) {
        SCOPED_TRACE(::testing::PrintToString(std::tuple(lengths, kernel, fold)));
        const auto plain = [&](const Tensors& t) {
          Tensors parts;
          for (const at::Tensor& x : t[0].split_with_sizes(lengths)) {
            parts.push_back(conv(x, t[1], t[2], 1, kernel / 2).narrow(0, 0, x.size(0)));
          }
          return at::cat(parts);
        };
        expect_same(
            [&](const Tensors& t) {
              return centred_convolution({t[0], lengths}, {t[1], t[2]}, fold);
            },
            plain, {{starts_of(lengths).back(), 12}, {12, 4, kernel}, {12}});
      }
    }
  }
}

TEST(CentredConvolution, AShortBatchLosesLittleToRoundingIn16Bits) {
  const at::Tensor x = at::randn({200, 16}).to(at::kBFloat16);
  const at::Tensor weight = at::randn({16, 8, 128}).to(at::kBFloat16);
  const at::Tensor exact =
      centred_convolution({x.to(at::kFloat), {200}}, {weight.to(at::kFloat), {}}, 1);
  const auto error = [&](int64_t fold) {
    const at::Tensor y = centred_convolution({x, {200}}, {weight, {}}, fold);
    return y.sub(exact).norm().div(exact.norm()).item<double>();
  };
  // One rounding to bf16 costs 0.17%, and the errors of several add up like a random walk.
  EXPECT_LT(error(best_fold(200, weight)), 0.007);
  EXPECT_GT(error(1), 0.007);
}

TEST_P(Ops, FirstConvolutionWithAndWithoutItsNorm) {
  const std::vector<int64_t> lengths = {203, 80, 131};
  const at::Tensor audio = at::randn({3, 203}).add_(0.3).to(GetParam().dtype).to(at::kFloat);
  const Windows windows = cut_windows({audio.to(GetParam().device), lengths}, 10, 5, 40);
  std::vector<int64_t> counts, starts = starts_of(windows.blocks);
  for (size_t i = 0; i < lengths.size(); ++i) {
    counts.push_back((lengths[i] - 10) / 5 + 1);
    starts[i] *= 8;
  }
  const std::vector<int64_t> rows = runs(starts, counts);
  const auto plain = [&](const Tensors& t) {
    Tensors parts;
    for (size_t i = 0; i < lengths.size(); ++i) {
      const at::Tensor x = audio[i].narrow(0, 0, lengths[i]).to(at::kDouble).unsqueeze(1);
      parts.push_back(
          t.size() == 2
              ? conv(x, t[0], t[1], 5)
              : at::gelu(
                    at::group_norm(conv(x, t[0], {}, 5).t().unsqueeze(0), 6, t[1], t[2])[0].t()));
    }
    return at::cat(parts);
  };
  expect_same(
      [&](const Tensors& t) { return take_rows(convolve_windows(windows, {t[0], t[1]}), rows); },
      plain, {{6, 1, 10}, {6}});
  expect_same(
      [&](const Tensors& t) {
        return take_rows(convolve_normalize_gelu(windows, t[0], {t[1], t[2]}, Kernels::reference()),
                         rows);
      },
      plain, {{6, 1, 10}, {6}, {6}});
}

TEST_P(Ops, AttentionStaysWithinEachUtterance) {
  const std::vector<int64_t> lengths = {37, 1, 130};
  for (const int64_t width : {64, 10}) {
    const auto plain = [&](const Tensors& t) {
      Tensors parts;
      for (const at::Tensor& sequence : t[0].split_with_sizes(lengths)) {
        const Tensors kvq = sequence.permute({1, 2, 0, 3}).unbind(0);
        const at::Tensor weights = kvq[2].matmul(kvq[0].mT()).div(std::sqrt(width)).softmax(2);
        parts.push_back(weights.matmul(kvq[1]).transpose(0, 1).flatten(1));
      }
      return at::cat(parts);
    };
    expect_same(
        [&](const Tensors& t) {
          return self_attention(t[0], Boundaries(lengths, t[0].device()), {}, {});
        },
        plain, {{168, 3, 2, width}});
  }
}

TEST_P(Ops, DropoutKeepsTheMeanAndGivesEachSourceItsOwnMask) {
  // Odd sizes, so that the threads' ranges begin within a hash's four elements.
  const at::TensorOptions options = at::TensorOptions(GetParam().device).dtype(GetParam().dtype);
  const Noise::Source first{201, RandomKey(1)}, second{302, RandomKey(2)};
  const at::Tensor ones = at::ones({503, 523}, options).requires_grad_();
  const at::Tensor factors = dropout(ones, {0.25, Noise({first, second})});
  const at::Tensor dropped = factors.eq(0).cpu().to(at::kDouble).flatten();
  // Five standard deviations of a mean of 2^18 draws.
  EXPECT_NEAR(dropped.mean().item<double>(), 0.25, 0.0043);
  EXPECT_NEAR(factors.max().item<double>(), 1 / 0.75, GetParam().tolerance);
  for (const int64_t distance : {1, 4, 523, 201 * 523}) {
    EXPECT_NEAR(dropped.mul(dropped.roll(distance)).mean().item<double>(), 0.0625, 0.003);
  }

  factors.sum().backward();
  EXPECT_TRUE(ones.grad().equal(factors));
  const at::Tensor alone = dropout(at::ones({302, 523}, options), {0.25, Noise({second})});
  EXPECT_TRUE(alone.equal(factors.narrow(0, 201, 302)));
  EXPECT_EQ(dropout(ones, {1, Noise({first, second})}).abs().sum().item<double>(), 0);
}

TEST_P(Ops, AttentionDropsItsShareOfTheWeights) {
  // Equal scores, and values that are one-hot by frame, make the output the weights themselves.
  const at::TensorOptions options = at::TensorOptions(GetParam().device).dtype(GetParam().dtype);
  const at::Tensor kvq = at::zeros({128, 3, 8, 64}, options);
  kvq.select(1, 1).copy_(at::eye(64, options).repeat({2, 1}).unsqueeze(1));
  for (const Kernels kernels : {Kernels::reference(), Kernels::fused()}) {
    const at::Tensor weights = self_attention(kvq, Boundaries({64, 64}, kvq.device()),
                                              {.dropout = {0.25, {128, RandomKey(1)}}}, kernels)
                                   .cpu()
                                   .to(at::kDouble);
    // Five standard deviations of a mean of 2^16 draws, and flash attention's 8-bit threshold.
    EXPECT_NEAR(weights.eq(0).to(at::kDouble).mean().item<double>(), 0.25, 0.0085 + 1.0 / 256);
    EXPECT_NEAR(weights.max().item<double>() * 64, 1 / 0.75, GetParam().tolerance);
    EXPECT_FALSE(weights.narrow(0, 0, 64).equal(weights.narrow(0, 64, 64)));
  }
}

TEST(Ctc, CountsThePathsOfEachUtterance) {
  // With equal logits for 3 symbols, a path of T frames has the probability 3^-T. Three paths of
  // two frames spell "1", one of three spells "2 2", one spells nothing, and none of two spells "1
  // 1".
  const Padded targets{upload(std::vector<int64_t>{1, 0, 2, 2, 0, 0, 1, 1}, at::kCPU).view({4, 2}),
                       {1, 2, 0, 2}};
  const Packed logits{at::zeros({8, 3}).requires_grad_(), {2, 3, 1, 2}};
  EXPECT_TRUE(std::isinf(ctc_loss(logits, targets, false).item<double>()));

  const at::Tensor loss = ctc_loss(logits, targets, true);
  EXPECT_NEAR(loss.item<double>(), (1 + 3 + 1) * std::log(3), 1e-5);
  loss.backward();
  EXPECT_NEAR(logits.values.grad()[5][0].item<double>(), 1.0 / 3 - 1, 1e-6);
  EXPECT_EQ(logits.values.grad().narrow(0, 6, 2).abs().sum().item<double>(), 0);
}

/// Attention of one sequence, each operand [rows, heads, head width], from its definition.
at::Tensor defined_attention(const at::Tensor& queries, const at::Tensor& keys,
                             const at::Tensor& values, bool causal) {
  at::Tensor weights =
      queries.transpose(0, 1).bmm(keys.permute({1, 2, 0})).div(std::sqrt(keys.size(2))).exp();
  if (causal) weights = weights.tril();
  return weights.div(weights.sum(2, /*keepdim=*/true))
      .bmm(values.transpose(0, 1))
      .transpose(0, 1)
      .flatten(1);
}

TEST(Attention, CanBeCausalOrCross) {
  for (const bool causal : {false, true}) {
    const std::vector<int64_t> rows = {3, 5}, key_rows = causal ? rows : std::vector<int64_t>{7, 1};
    const at::Tensor queries = at::randn({8, 2, 4}), keys = at::randn({8, 2, 4}),
                     values = at::randn({8, 2, 4});
    std::vector<at::Tensor> expected;
    for (size_t i = 0; i < rows.size(); ++i) {
      expected.push_back(defined_attention(queries.split_with_sizes(rows)[i],
                                           keys.split_with_sizes(key_rows)[i],
                                           values.split_with_sizes(key_rows)[i], causal));
    }
    // A dropout too rare to drop anything still takes the path of dropout, with a call for each
    // source.
    for (const double dropout : {0.0, 1e-9}) {
      const Noise noise({{3, RandomKey(1)}, {5, RandomKey(2)}});
      const at::Tensor ours = attention(queries, keys, values, {rows, at::kCPU},
                                        {key_rows, at::kCPU}, {causal, {dropout, noise}});
      EXPECT_LT(testing::largest_difference(ours, at::cat(expected)), 1e-5) << causal << dropout;
    }
  }
}

}  // namespace
}  // namespace fairtrain::ops
