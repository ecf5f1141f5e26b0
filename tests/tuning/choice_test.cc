#include "fairtrain/tuning/choice.h"

#include "fairtrain/base/stop_signal.h"
#include "fairtrain/distributed/launch/launch.h"
#include "fairtrain/tuning/survey.h"
#include "tests/distributed/fresh_process.h"
#include "tests/tuning/faulty_ops.h"

namespace fairtrain::tuning {
namespace {

using distributed::Group;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

/// What a rank does. It has a folder that all ranks share.
using RankTest = std::function<void(Group&, const std::filesystem::path&)>;

/// Runs real ranks, whose expectations must hold, and matches their log.
void expect_log(int ranks, const RankTest& test,
                const ::testing::Matcher<const std::string&>& log) {
  const auto job = [&] {
    const testing::TempFolder folder;
    return distributed::launch({.world_size = ranks}, {.force_cpu = true}, [&](Group& group) {
      test(group, folder.path());
      return ::testing::Test::HasFailure() ? kExitRunFailed : 0;
    });
  };
  distributed::expect_outcome(job, 0, log);
}

Choice choose(const std::vector<TunedOp>& ops, const Site& site, Group& group,
              Policy policy = Policy::kChecked) {
  OpUses uses;
  for (const TunedOp op : ops) uses.insert(uses.end(), {{op, {8}}, {op, {16}}});
  return choose_kernels(policy, uses, at::kFloat, site, group);
}

TEST(Choice, SwitchesOffOnlyTheFaultyOpsAndRemembers) {
  const auto test = [](Group& group, const std::filesystem::path& folder) {
    const Site site = faulty_site(folder, {"linear=wrong_output", "bias_gelu=crashes",
                                           "residual_norm=wrong_gradient", "ctc=does_not_serve"});
    const std::vector ops{TunedOp::kNormGelu,     TunedOp::kLinear, TunedOp::kBiasGelu,
                          TunedOp::kResidualNorm, TunedOp::kCtc,    TunedOp::kAdam};
    for (int start = 0; start < 2; ++start) {
      EXPECT_EQ(choose(ops, site, group).kernels,
                Kernels().with(TunedOp::kNormGelu).with(TunedOp::kAdam));
      // One at first, and another after each fault.
      EXPECT_EQ(examiners_started(folder), 4);
    }
  };
  expect_log(
      1, test,
      AllOf(HasSubstr("tuned linear switched off, because it disagrees with the reference: the "
                      "output is off by"),
            HasSubstr("tuned bias_gelu switched off, because it crashed: its process was killed by "
                      "SIGSEGV (fp32, 8)"),
            HasSubstr("tuned residual_norm switched off, because it disagrees with the reference: "
                      "the gradient of the weight"),
            Not(HasSubstr("tuned ctc")),
            HasSubstr("kernels: tuned norm_gelu, adam; the reference for linear, bias_gelu, "
                      "residual_norm, ctc\n")));
}

TEST(Choice, SwitchesOffASlowerOp) {
  const auto test = [](Group& group, const std::filesystem::path& folder) {
    Site site = faulty_site(folder, {"adam=is_slow"});
    site.judges_speed = true;
    EXPECT_EQ(choose_kernels(Policy::kChecked, {{TunedOp::kAdam}}, at::kFloat, site, group).kernels,
              Kernels::reference());
  };
  expect_log(1, test, ContainsRegex("adam switched off, because it is slower .* ms against .* ms"));
}

TEST(Choice, RunsTheReferenceIfNoExaminerStarts) {
  const auto test = [](Group& group, const std::filesystem::path& folder) {
    Site site = faulty_site(folder, {});
    for (const std::string& program : {(folder / "absent").string(), std::string("/bin/false")}) {
      site.examiner = {program};
      EXPECT_EQ(choose({TunedOp::kCtc, TunedOp::kAdam}, site, group).kernels, Kernels::reference());
    }
    EXPECT_FALSE(exists(site.cache_folder));
  };
  expect_log(1, test,
             AllOf(ContainsRegex("ctc, adam switched off, because the check could not start: .*"
                                 "absent: No such file"),
                   ContainsRegex("could not start: .* exited with status 1")));
}

TEST(Choice, AnOpRunsOnlyIfItPassedOnEveryRank) {
  const auto test = [](Group& group, const std::filesystem::path& folder) {
    Site site = faulty_site(folder, {group.leads() ? "ctc=does_not_serve" : "adam=gives_nan"});
    site.card = fmt::format("card {}", group.rank());
    const std::vector ops{TunedOp::kLinear, TunedOp::kCtc, TunedOp::kAdam};
    const Kernels expected = Kernels().with(TunedOp::kLinear);
    EXPECT_EQ(choose(ops, site, group).kernels, expected);
    EXPECT_EQ(examiners_started(folder), 2);

    // Now one rank has its answers at once, and the other has lost them.
    if (!group.leads()) site.cache_folder = folder / "empty";
    EXPECT_EQ(choose(ops, site, group).kernels, expected);
    EXPECT_EQ(examiners_started(folder), 3);

    const Policy policy = group.leads() ? Policy::kChecked : Policy::kReference;
    EXPECT_EQ(choose(ops, site, group, policy).kernels, Kernels::reference());
  };
  expect_log(2, test,
             AllOf(HasSubstr("rank 1: tuned adam switched off, because it disagrees"),
                   HasSubstr("kernels: tuned linear; the reference for ctc, adam\n")));
}

TEST(Choice, OneRankChecksForAllWithItsKindOfCard) {
  const auto test = [](Group& group, const std::filesystem::path& folder) {
    const Site site = faulty_site(folder, {"adam=throws"});
    EXPECT_EQ(choose({TunedOp::kCtc, TunedOp::kAdam}, site, group).kernels,
              Kernels().with(TunedOp::kCtc));
    EXPECT_EQ(examiners_started(folder), 1);
  };
  expect_log(2, test, HasSubstr("because it failed: CUDA error: misaligned address"));
}

TEST(Choice, ASignalToOneRankStopsAllAndLeavesNoVerdict) {
  const auto test = [](Group& group, const std::filesystem::path& folder) {
    const Site site = faulty_site(folder, {"ctc=stops_its_parent"});
    EXPECT_EQ(choose({TunedOp::kCtc, TunedOp::kAdam}, site, group).stop_signal, SIGTERM);
    EXPECT_EQ(examiners_started(folder), 1);
    EXPECT_FALSE(exists(site.cache_folder));
  };
  expect_log(2, test, Not(HasSubstr("switched off")));
}

TEST(Survey, TriesAfreshWhatTheCacheHasSwitchedOff) {
  const auto test = [](Group& group, const std::filesystem::path& folder) {
    EXPECT_EQ(choose({TunedOp::kCtc}, faulty_site(folder, {"ctc=throws"}), group).kernels,
              Kernels::reference());
    const Site site = faulty_site(folder, {"adam=wrong_output"});
    log::info("{}", survey_kernels({{{TunedOp::kCtc, {16}}}, {{TunedOp::kAdam}}}, site, group));
    // The use that failed was not in the survey.
    EXPECT_TRUE(choose({TunedOp::kCtc}, site, group).kernels.has(TunedOp::kCtc));
  };
  expect_log(1, test,
             AllOf(ContainsRegex("ctc +fp32 +16 +[-+.e0-9 ]+ ok\n"),
                   ContainsRegex("adam +fp32 +any size +[-+.e0-9 ]+ off: it disagrees")));
}

}  // namespace
}  // namespace fairtrain::tuning
