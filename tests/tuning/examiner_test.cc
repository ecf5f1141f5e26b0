#include "fairtrain/tuning/examiner.h"

#include "tests/tuning/faulty_ops.h"

namespace fairtrain::tuning {
namespace {

using ::testing::HasSubstr;

Finding examine_fault(const std::string& fault, at::ScalarType dtype) {
  return examine(faulty_op(fault), {TunedOp::kLinear}, {at::kCPU, dtype}, 1);
}

TEST(Examiner, NamesTheResultThatIsWrongInEveryPrecision) {
  const std::map<std::string, std::string> reasons{
      {"wrong_output", "the output is off by"},
      {"wrong_in_validation", "the output is off by"},
      {"gives_nan", "the output is missing or not finite"},
      {"wrong_gradient", "the gradient of the weight is off by"},
      {"loses_earlier_gradient", "the gradient of the weight is off by"},
      {"gives_no_gradient", "the gradient of the input is missing"}};
  for (const at::ScalarType dtype : {at::kFloat, at::kHalf, at::kBFloat16}) {
    EXPECT_EQ(examine_fault("", dtype).outcome, Outcome::kAgrees) << dtype;
    for (const auto& [fault, reason] : reasons) {
      const Finding finding = examine_fault(fault, dtype);
      EXPECT_EQ(finding.outcome, Outcome::kDisagrees) << fault << " in " << dtype;
      EXPECT_THAT(finding.reason, HasSubstr(reason)) << fault << " in " << dtype;
    }
  }
}

TEST(Examiner, HoldsAnOpToTheModelsPrecision) {
  EXPECT_EQ(examine_fault("rounds_to_fp16", at::kFloat).outcome, Outcome::kDisagrees);
  EXPECT_EQ(examine_fault("rounds_to_fp16", at::kHalf).outcome, Outcome::kAgrees);
}

TEST(Examiner, TellsAnOpsFailureFromALackOfMemory) {
  const Finding failed = examine_fault("throws", at::kFloat);
  EXPECT_EQ(failed.outcome, Outcome::kFailed);
  EXPECT_EQ(failed.reason, "it failed: CUDA error: misaligned address");
  EXPECT_EQ(examine_fault("lacks_memory", at::kFloat).outcome, Outcome::kUntried);
}

TEST(Times, AnOpIsSlowerOnlyIfItsBestRoundClearlyLosesToATypicalOne) {
  const auto slower = [](double tuned, double best, double typical) {
    return Times{tuned, best, typical}.tuned_is_slower();
  };
  EXPECT_TRUE(slower(1.3, 1, 1.05));
  EXPECT_FALSE(slower(1.1, 1, 1));
  // On a busy card, where only one round of the reference had it alone.
  EXPECT_FALSE(slower(1.9, 1, 2));
}

}  // namespace
}  // namespace fairtrain::tuning
