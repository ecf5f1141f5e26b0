#include "fairtrain/train/memory_budget.h"

#include <new>

#include <ATen/ops/zeros.h>

#include "tests/support/files.h"
#include "tests/train/equal_lengths.h"

namespace fairtrain::train {
namespace {

class ExhaustedMemory : public Memory {
 public:
  int64_t free_bytes() const override { return 0; }
  int64_t peak_bytes() const override { return 0; }
  void set_limit(int64_t /*total*/, int64_t /*per_pass*/) override {}
  void run_limited(const std::function<void()>& /*pass*/) override { throw std::bad_alloc(); }
  void release_cache() override {}
};

class ModelWithoutEstimate : public Model {
 public:
  ModelWithoutEstimate() : Model(Runtime()) {}
  ActivationBytes activation_bytes(const BatchShape& /*batch*/,
                                   Kernels /*kernels*/) const override {
    return {0, 0};
  }
  void describe(config::Value& /*config*/) const override {}
};

class UnusedCriterion : public Criterion {
 public:
  std::vector<std::string> statistics() const override { return {}; }
  Loss loss(const Pass& /*pass*/, Tally& /*tally*/) const override { return {}; }
  void summarize(const report::Totals& /*totals*/, double /*steps*/,
                 report::Record& /*record*/) const override {}
  std::vector<std::string> scores() const override { return {}; }
};

TEST(MemoryBudget, SplitsABatchThatRanOutEvenIfItsEstimateIsZero) {
  ExhaustedMemory memory;
  const ModelWithoutEstimate model;
  const Subset subset{
      .dataset = std::make_unique<EqualLengths>(2), .ids = {0, 1}, .microbatches = {{0, 1}}};
  MemoryBudget budget(memory, {.limit = 1000}, model, UnusedCriterion(), subset);
  Batch batch{.ids = {0, 1}};
  batch.streams["source"] = {at::zeros({2, 1}), {1, 1}};

  EXPECT_EQ(budget.split(batch).size(), 1);
  EXPECT_FALSE(budget.attempt(Pass::over(batch), *subset.dataset, [] {}));
  EXPECT_EQ(budget.split(batch).size(), 2);
}

}  // namespace
}  // namespace fairtrain::train
