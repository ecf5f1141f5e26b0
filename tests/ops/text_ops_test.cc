// The ops of the text models, against plain LibTorch in fp64.

#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>

#include "fairtrain/kernels/host_attention.h"
#include "fairtrain/ops/attention_batched.h"
#include "fairtrain/ops/cross_entropy.h"
#include "tests/ops/settings.h"

namespace fairtrain::ops {
namespace {

const std::vector<int64_t> kQueryLengths = {3, 1, 70, 17, 16, 400, 5};
const std::vector<int64_t> kKeyLengths = {9, 33, 1, 17, 140, 20, 2};

/// `t` has the queries, the keys and the values.
at::Tensor plain_attention(const Tensors& t, const std::vector<int64_t>& key_lengths, bool causal) {
  const Tensors q = t[0].split_with_sizes(kQueryLengths), k = t[1].split_with_sizes(key_lengths),
                v = t[2].split_with_sizes(key_lengths);
  Tensors parts;
  for (size_t i = 0; i < q.size(); ++i) {
    at::Tensor scores =
        q[i].transpose(0, 1).matmul(k[i].permute({1, 2, 0})).div(std::sqrt(t[0].size(2)));
    if (causal) scores = scores.add(scores.new_full(scores.sizes(), -INFINITY).triu(1));
    parts.push_back(scores.softmax(2).matmul(v[i].transpose(0, 1)).transpose(0, 1).flatten(1));
  }
  return at::cat(parts);
}

TEST_P(Ops, BatchedAttentionIsThatOfEachSequenceAlone) {
  for (const int64_t width : {64, 5}) {
    for (const bool causal : {false, true}) {
      const std::vector<int64_t>& key_lengths = causal ? kQueryLengths : kKeyLengths;
      const Boundaries queries(kQueryLengths, GetParam().device),
          keys(key_lengths, GetParam().device);
      const std::vector<int64_t> of_queries = {512, 3, width},
                                 of_keys = {causal ? 512 : 222, 3, width};
      const Op plain = [&](const Tensors& t) { return plain_attention(t, key_lengths, causal); };
      expect_same(
          [&](const Tensors& t) {
            return attention(t[0], t[1], t[2], queries, keys, {.causal = causal, .batched = true});
          },
          plain, {of_queries, of_keys, of_keys});
      expect_same(
          [&](const Tensors& t) {
            return attend_padded(t[0], t[1], t[2], queries, keys, causal, 0);
          },
          plain, {of_queries, of_keys, of_keys});
    }
  }
}

TEST(HostAttention, DropsTheSameWeightsInBothPasses) {
  seed_device(at::kCPU, RandomKey(1));
  const Boundaries bounds({128}, at::kCPU);
  const AttentionOptions options{.dropout = {0.25, {128, RandomKey(1)}}, .batched = true};
  // Equal scores, and values that are one-hot by row, make the output the mask itself.
  const at::Tensor zeros = at::zeros({128, 4, 128});
  const at::Tensor mask =
      attention(zeros, zeros, at::eye(128).unsqueeze(1).repeat({1, 4, 1}), bounds, bounds, options)
          .view({128, 4, 128})
          .transpose(0, 1)
          .mul(128);
  const at::Tensor dropped = mask.eq(0).to(at::kDouble);
  // Five standard deviations of a mean of 2^16 draws.
  EXPECT_NEAR(dropped.mean().item<double>(), 0.25, 0.0085);
  for (const int64_t along : {0, 1, 2})
    EXPECT_NEAR(dropped.mul(dropped.roll(1, along)).mean().item<double>(), 0.0625, 0.006);
  EXPECT_NEAR(mask.max().item<double>(), 1 / 0.75, 1e-5);

  const at::Tensor ours = at::randn({3, 128, 4, 16}).requires_grad_(),
                   plain = ours.detach().clone().requires_grad_(), direction = at::randn({128, 64});
  attention(ours[0], ours[1], ours[2], bounds, bounds, options).backward(direction);
  const at::Tensor by_head = plain.transpose(1, 2);
  by_head[0]
      .matmul(by_head[1].mT())
      .div(4)
      .softmax(2)
      .mul(mask)
      .matmul(by_head[2])
      .transpose(0, 1)
      .flatten(1)
      .backward(direction);
  EXPECT_LT(relative_error(ours.grad(), plain.grad()), 5e-6);
}

TEST(HostAttention, GivesTheSameWithEveryWidthOfVectorAndKeepsANan) {
  const at::Tensor inputs = at::randn({4, 83, 21});
  const auto gradients = [&](int lanes) {
    at::Tensor results = at::zeros({3, 83, 21});
    const auto rows = [](const at::Tensor& x) {
      return kernels::HeadRows{x.data_ptr<float>(), 21};
    };
    kernels::attend_head({rows(inputs[0]),
                          rows(inputs[1]),
                          rows(inputs[2]),
                          83,
                          83,
                          21,
                          true,
                          {},
                          rows(inputs[3]),
                          rows(results[0]),
                          rows(results[1]),
                          rows(results[2])},
                         lanes);
    return results;
  };
  const at::Tensor widest = gradients(16);
  for (const int lanes : {4, 8}) EXPECT_LT(relative_error(gradients(lanes), widest), 5e-6);
  inputs[0][5][0].fill_(NAN);
  EXPECT_TRUE(gradients(16)[0][5].isnan().all().item<bool>());
  // What one call leaves in the thread's scratch memory must not reach the next.
  inputs[0][5][0].fill_(0);
  EXPECT_FALSE(gradients(16).isnan().any().item<bool>());
}

TEST_P(Ops, CrossEntropyInPiecesIsThatOfAllTheLogits) {
  constexpr int64_t kSymbols = 37;
  const at::Tensor targets = at::randint(kSymbols, {50}, at::kLong);
  for (const double smoothing : {0.0, 0.2}) {
    const Op plain = [&](const Tensors& t) {
      const at::Tensor scores = at::linear(t[0], t[1], t[2]).log_softmax(1);
      const at::Tensor wanted = scores.new_full(scores.sizes(), smoothing / (kSymbols - 1))
                                    .scatter(1, targets.unsqueeze(1), 1 - smoothing);
      return scores.mul(wanted).sum().neg();
    };
    expect_same(
        [&](const Tensors& t) {
          return linear_cross_entropy(t[0], {t[1], t[2]}, targets.to(t[0].device()),
                                      {.smoothing = smoothing, .rows_at_once = 16})
              .loss;
        },
        plain, {{50, 8}, {kSymbols, 8}, {kSymbols}});
  }
}

TEST(CrossEntropy, OfNoRowsIsZero) {
  const at::Tensor weight = at::randn({9, 4}).requires_grad_();
  const at::Tensor loss =
      linear_cross_entropy(at::zeros({0, 4}), {weight}, at::zeros({0}, at::kLong), {}).loss;
  loss.backward();
  EXPECT_EQ(loss.item<double>() + weight.grad().abs().sum().item<double>(), 0);
}

}  // namespace

}  // namespace fairtrain::ops
