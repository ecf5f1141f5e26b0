#include "fairtrain/tuning/isolated_trials.h"

#include "fairtrain/base/pulse.h"
#include "tests/tuning/faulty_ops.h"

namespace fairtrain::tuning {
namespace {

TEST(IsolatedTrials, EndsAnOpThatHangsAndGoesOnInANewProcess) {
  const testing::TempFolder folder;
  Site site = faulty_site(folder.path(), {"linear=hangs"});
  IsolatedTrials trials(site);
  ASSERT_EQ(trials.run({{TunedOp::kCtc}}).outcome, Outcome::kAgrees);

  const auto usual = std::exchange(site.time_per_trial, Seconds(0.5));
  const uint64_t beats = pulse::count();
  const Finding hung = trials.run({{TunedOp::kLinear}});
  EXPECT_EQ(hung.outcome, Outcome::kFailed);
  EXPECT_EQ(hung.reason, "it did not finish in 0.5 s");
  EXPECT_GT(pulse::count(), beats);

  site.time_per_trial = usual;
  EXPECT_EQ(trials.run({{TunedOp::kAdam}}).outcome, Outcome::kAgrees);
  EXPECT_EQ(examiners_started(folder.path()), 2);
}

TEST(IsolatedTrials, DoesNotBlameAnOpForAKillFromOutside) {
  const testing::TempFolder folder;
  const Site site = faulty_site(folder.path(), {"linear=is_killed"});
  const Finding finding = IsolatedTrials(site).run({{TunedOp::kLinear}});
  EXPECT_EQ(finding.outcome, Outcome::kUntried);
  EXPECT_EQ(finding.reason, "the check's process was killed by SIGKILL");
}

}  // namespace
}  // namespace fairtrain::tuning
