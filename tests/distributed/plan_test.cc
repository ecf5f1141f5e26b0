#include "fairtrain/distributed/launch/plan.h"

#include <gmock/gmock.h>

#include "fairtrain/base/error.h"

namespace fairtrain::distributed {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

Plan plan_for(const LaunchOptions& options, int gpus, const Environment& environment = {}) {
  return make_plan(options, find_launcher(environment), gpus);
}

/// {size, first rank, ranks here}
std::vector<int> shape(const Plan& plan) { return {plan.size, plan.first_rank, plan.ranks_here}; }

void expect_refusal(const LaunchOptions& options, const Environment& environment,
                    const std::string& text) {
  EXPECT_THAT([&] { plan_for(options, 0, environment); },
              ThrowsMessage<UserError>(HasSubstr(text)));
}

Environment slurm_step(int nodes, int tasks, int task) {
  return {{"SLURM_JOB_ID", "77"},
          {"SLURM_STEP_ID", "0"},
          {"SLURM_STEP_NODELIST", "gpu[07-09,12]"},
          {"SLURM_STEP_NUM_NODES", std::to_string(nodes)},
          {"SLURM_STEP_NUM_TASKS", std::to_string(tasks)},
          {"SLURM_PROCID", std::to_string(task)},
          {"SLURM_LOCALID", std::to_string(task % (tasks / nodes))}};
}

TEST(Plan, UsesEveryGpuByDefaultOrOneCpuRank) {
  EXPECT_THAT(shape(plan_for({}, 4)), ElementsAre(4, 0, 4));
  EXPECT_THAT(shape(plan_for({}, 0)), ElementsAre(1, 0, 1));
}

TEST(Plan, AccumulatesWhereGpusAreTooFew) {
  const Plan plan = plan_for({.world_size = 24}, 2);
  EXPECT_THAT(shape(plan), ElementsAre(2, 0, 2));
  EXPECT_EQ(plan.planned_size, 24);
  EXPECT_THAT(plan.notices, ElementsAre(HasSubstr("this machine has 2 GPUs")));
}

TEST(Plan, AccumulatesWhereCoresOrMemoryAreTooFew) {
  constexpr int64_t kGib = 1U << 30U;
  const auto ranks = [&](int cores, int64_t free_gib, bool insisted) {
    const Plan plan = make_plan({.world_size = 64}, std::nullopt, 0,
                                limit_for_cpu(cores, free_gib * kGib, kGib, insisted));
    EXPECT_EQ(plan.planned_size, 64);
    return plan.size;
  };
  EXPECT_EQ(ranks(2, 100, false), 2);
  EXPECT_EQ(ranks(32, 9, false), 4);
  EXPECT_EQ(ranks(32, 1, false), 1);
  EXPECT_EQ(ranks(2, 100, true), 64);
  EXPECT_EQ(ranks(2, 9, true), 8);
}

TEST(Plan, VariablesThatOnlyRepeatSlurmsLeaveNoGpuIdle) {
  Environment environment = slurm_step(2, 2, 1);
  environment.insert({{"RANK", "1"}, {"WORLD_SIZE", "2"}, {"LOCAL_RANK", "0"}});
  environment.insert({{"MASTER_ADDR", "head"}, {"MASTER_PORT", "29500"}});
  EXPECT_THAT(shape(plan_for({}, 8, environment)), ElementsAre(16, 8, 8));
  environment.emplace("TORCHELASTIC_RUN_ID", "none");
  EXPECT_THAT(shape(plan_for({}, 8, environment)), ElementsAre(2, 1, 1));
}

TEST(Plan, NotesTheGpusThatALauncherLeavesIdle) {
  EXPECT_THAT(plan_for({}, 8, slurm_step(1, 2, 0)).notices, ElementsAre(HasSubstr("stay idle")));
}

TEST(Plan, SharesGpusOnPurpose) {
  EXPECT_THAT(shape(plan_for({.world_size = 2, .share_gpus = true}, 1)), ElementsAre(2, 0, 2));
}

TEST(Plan, StartsEveryRankOfALoopbackAddressUnlessToldFewer) {
  LaunchOptions options{.world_size = 4, .init_method = "tcp://localhost:1234"};
  EXPECT_THAT(shape(plan_for(options, 0)), ElementsAre(4, 0, 4));
  options.nprocs_per_node = 3;
  EXPECT_THAT(shape(plan_for(options, 0)), ElementsAre(4, 0, 3));
  options.nprocs_per_node = 8;
  EXPECT_THAT(shape(plan_for(options, 0)), ElementsAre(4, 0, 4));
}

TEST(Plan, StartsOneMachinesRanksFromItsFirst) {
  const Plan plan = plan_for({.world_size = 16, .rank = 8, .init_method = "tcp://[fd00::1]:99"}, 8);
  EXPECT_THAT(shape(plan), ElementsAre(16, 8, 8));
  EXPECT_EQ(plan.meeting.host, "fd00::1");
  EXPECT_FALSE(plan.one_machine);
}

TEST(Plan, StaysOnLoopbackWhenEveryRankIsHere) {
  const Plan plan =
      plan_for({.world_size = 2, .nprocs_per_node = 2, .init_method = "tcp://node1:1234"}, 0);
  EXPECT_EQ(plan.meeting.text(), "127.0.0.1:1234");
}

TEST(Plan, RefusesWhatCannotWork) {
  const std::string address = "tcp://node1:1234";
  expect_refusal({.world_size = 2, .rank = 2, .init_method = address}, {}, "rank 2 is outside");
  expect_refusal({.world_size = 2, .rank = 5}, {}, "rank 5 is outside");
  expect_refusal({.world_size = 4, .rank = 3, .nprocs_per_node = 2, .init_method = address}, {},
                 "rank 4 is outside");
  expect_refusal({.world_size = 2, .rank = 1}, {}, "nothing says where rank 0 is");
  expect_refusal({.init_method = "env://"}, {}, "no launcher");
  for (const char* method :
       {"file:///x", "tcp://host", "tcp://host:", "tcp://:1", "tcp://h:70000"}) {
    expect_refusal({.init_method = method}, {}, "write tcp://HOST:PORT");
  }
  expect_refusal({}, {{"RANK", "one"}, {"WORLD_SIZE", "2"}}, "RANK is 'one'");
  expect_refusal({}, {{"OMPI_COMM_WORLD_RANK", "0"}, {"OMPI_COMM_WORLD_SIZE", "2"}},
                 "does not say where rank 0 is");
}

TEST(Plan, TheInnermostLauncherWins) {
  Environment environment = slurm_step(2, 2, 1);
  environment.insert({{"RANK", "11"},
                      {"LOCAL_RANK", "3"},
                      {"WORLD_SIZE", "16"},
                      {"MASTER_ADDR", "head"},
                      {"MASTER_PORT", "29500"}});
  const Plan plan = plan_for({.world_size = 24, .init_method = "tcp://old:1"}, 8, environment);
  EXPECT_THAT(shape(plan), ElementsAre(16, 11, 1));
  EXPECT_EQ(plan.first_local_rank, 3);
  EXPECT_EQ(plan.meeting.text(), "head:29500");
  EXPECT_THAT(plan.notices, ElementsAre(HasSubstr("the launcher wins")));
}

TEST(Plan, SrunWithATaskPerGpu) {
  const Plan plan = plan_for({.world_size = 16}, 8, slurm_step(2, 16, 9));
  EXPECT_THAT(shape(plan), ElementsAre(16, 9, 1));
  EXPECT_EQ(plan.first_local_rank, 1);
  EXPECT_EQ(plan.meeting.text(), plan_for({}, 8, slurm_step(2, 16, 0)).meeting.text());
  EXPECT_THAT(plan.notices, IsEmpty());
}

TEST(Plan, SrunWithATaskPerNode) {
  const Plan plan = plan_for({.port = 4321}, 8, slurm_step(4, 4, 2));
  EXPECT_THAT(shape(plan), ElementsAre(32, 16, 8));
  EXPECT_EQ(plan.meeting.text(), "gpu07:4321");
}

TEST(Plan, ABatchScriptIsNoLauncher) {
  const Environment batch{{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}, {"SLURM_NNODES", "1"}};
  EXPECT_THAT(shape(plan_for({.port = 4321}, 8, batch)), ElementsAre(8, 0, 8));
}

TEST(Launcher, FindsTheFirstHostOfASlurmList) {
  EXPECT_EQ(first_slurm_host("alpha,beta"), "alpha");
  EXPECT_EQ(first_slurm_host("gpu-[003,007-009],login"), "gpu-003");
  EXPECT_EQ(first_slurm_host("r[1-2]n[05-08].ib"), "r1n05.ib");
}

}  // namespace
}  // namespace fairtrain::distributed
