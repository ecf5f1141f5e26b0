#include "fairtrain/tuning/op_table.h"

#include <ATen/ops/randn.h>

#include "fairtrain/ops/attention.h"
#include "fairtrain/tuning/comparison.h"
#include "fairtrain/tuning/exact_attention.h"
#include "fairtrain/tuning/survey.h"
#include "tests/support/files.h"

namespace fairtrain::tuning {
namespace {

constexpr int64_t kElements = 1 << 13;

/// A CPU has no tuned attention, so there LibTorch's own stands in for it, with its dropout.
TEST(OpTable, EveryOpAgreesInEveryPrecision) {
  const OpTable table = builtin_op_table();
  Kernels tried;
  for (const auto& [use, dtype] : usual_trials(at::kCPU)) {
    const Deviation worst = compare(table.at(use.op), use, {at::kCPU, dtype}, kElements);
    // With room to spare, since a GPU rounds at other places than the host's threads.
    EXPECT_LT(worst.error, worst.allowed / 2)
        << name_of(use.op) << " " << describe_sizes(use) << " " << dtype << ": " << worst.result;
    tried = tried.with(use.op);
  }
  EXPECT_EQ(tried, Kernels::fused());
}

TEST(OpTable, ATenthTooMuchInAnyOutputIsSeenEvenInBf16) {
  const OpTable table = builtin_op_table();
  for (const Trial& trial : usual_trials(at::kCPU)) {
    if (trial.dtype != at::kBFloat16) continue;
    const OpEntry& sound = table.at(trial.use.op);
    const Runtime runtime{at::kCPU, trial.dtype};
    for (size_t i = 0; i < sound.workload(trial.use, runtime, 1).outputs.size(); ++i) {
      const auto spoiled = [&](const OpUse& use, const Runtime& where, int64_t elements) {
        Workload workload = sound.workload(use, where, elements);
        workload.tuned = [i, tuned = workload.tuned](const Tensors& inputs) {
          Tensors outputs = tuned(inputs);
          outputs[i] = outputs[i].mul(1.1);
          return outputs;
        };
        return workload;
      };
      EXPECT_FALSE(compare({sound.serves, spoiled}, trial.use, runtime, 1).acceptable())
          << name_of(trial.use.op) << ", output " << i;
    }
  }
}

TEST(ExactAttention, RefusesMasksOfAnotherProbability) {
  const std::vector<int64_t> lengths{70, 1, 30};
  const auto attend = [&](const at::Tensor& kvq) {
    return ops::self_attention(kvq, {lengths, at::kCPU}, {.dropout = {0.3, {101, RandomKey(1)}}},
                               {});
  };
  const at::Tensor kvq = at::randn({101, 3, 2, 16}, at::kDouble);
  EXPECT_TRUE(exact_attention(kvq, lengths, 0.3, attend).allclose(attend(kvq)));
  EXPECT_THROW(exact_attention(kvq, lengths, 0.1, attend), RunError);
}

}  // namespace
}  // namespace fairtrain::tuning
