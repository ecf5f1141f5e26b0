#include "fairtrain/distributed/backend/trial.h"

#include <csignal>
#include <cstdlib>

#include "fairtrain/distributed/join/join.h"
#include "tests/distributed/fresh_process.h"

namespace fairtrain::distributed {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

bool is_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

/// Two real processes join and search for settings, with `trial` in NCCL's place. Each then prints
/// what it was left with. Both have set `users_own` to 0.
std::function<int()> search(const TrialRunner::Trial& trial, const std::string& users_own = "") {
  return [=] {
    Descriptor listener = listen_on({kLoopback, 0});
    const Plan plan{.size = 2, .meeting = local_endpoint(listener)};
    if (!users_own.empty()) setenv(users_own.c_str(), "0", 1);

    const auto run = [&](int rank, Descriptor socket) {
      TrialRunner runner(trial);
      const Member self{
          .rank = rank, .size = 2, .host = "here", .nccl_variables = " " + users_own + " "};
      // Never destroyed, so that the store outlasts a failure of rank 0.
      static auto* const joined =
          new Joined(Joiner(plan, self, std::move(socket)).join(Seconds(60)));
      runner.settle({.rank = rank, .size = 2}, joined->members, *joined->store, {},
                    nccl_fallbacks(std::nullopt),
                    {.to_connect = Seconds(30), .to_exchange = Seconds(2)});
      log::info("rank {} has P2P {} and SHM {}", rank, is_on("NCCL_P2P_DISABLE") ? "off" : "on",
                is_on("NCCL_SHM_DISABLE") ? "off" : "on");
      return 0;
    };
    Child other([&](const Channel& /*parent*/) { return run(1, {}); });
    const int status = run_main([&] { return run(0, std::move(listener)); });
    wait_until(Seconds(30), [&] { return other.exit().has_value(); });
    return other.exit() && other.exit()->status == status ? status : -1;
  };
}

TEST(Trial, AHealthyStartChangesNothing) {
  expect_outcome(search([](const ConnectionInfo&, const auto& connected) { connected(); }), 0,
                 AllOf(HasSubstr("rank 1 has P2P on and SHM on"), Not(HasSubstr("WARNING"))));
}

TEST(Trial, ACollectiveThatHangsOnOneRankTurnsPeerToPeerOffOnAll) {
  const auto trial = [](const ConnectionInfo& info, const auto& connected) {
    connected();
    if (info.rank == 1 && !is_on("NCCL_P2P_DISABLE")) pause();
  };
  expect_outcome(search(trial), 0,
                 AllOf(HasSubstr("rank 1 on here: it connected, but its first collective did not"),
                       HasSubstr("NCCL works with NCCL_P2P_DISABLE=1, so"),
                       HasSubstr("rank 0 has P2P off and SHM on"),
                       HasSubstr("rank 1 has P2P off and SHM on")));
}

TEST(Trial, AFailureThatPassesChangesNothing) {
  const auto trial = [](const ConnectionInfo& info, const auto& /*connected*/) {
    if (info.store.prefix.ends_with("trial/1/")) throw RunError({.what = "cold caches"});
  };
  expect_outcome(search(trial), 0,
                 AllOf(HasSubstr("cold caches"), Not(HasSubstr("NCCL works with")),
                       HasSubstr("rank 0 has P2P on"), HasSubstr("rank 1 has P2P on")));
}

TEST(Trial, AnErrorOnAnotherThreadIsReportedWithItsCause) {
  const auto trial = [](const ConnectionInfo& /*info*/, const auto& /*connected*/) {
    if (is_on("NCCL_P2P_DISABLE")) return;
    std::thread([] { throw RunError({.what = "the link is down"}); }).join();
  };
  expect_outcome(search(trial), 0,
                 AllOf(HasSubstr("it failed: the link is down"), Not(HasSubstr("SIGABRT"))));
}

TEST(Trial, AFallbackComesWithItsCostAndWithSlurmsRemedy) {
  const Settings fallback{{"NCCL_P2P_DISABLE", "1"}};
  EXPECT_THAT(advise_on(fallback, false), AllOf(HasSubstr("no NVLink"), HasSubstr("export")));
  EXPECT_THAT(advise_on(fallback, true),
              AllOf(HasSubstr("--gpus-per-node"), Not(HasSubstr("export"))));
}

TEST(Trial, ACrashOnOneRankEndsTheOthersWaitAndLeadsToSaferSettings) {
  const auto trial = [](const ConnectionInfo& info, const auto& /*connected*/) {
    if (is_on("NCCL_SHM_DISABLE")) return;
    if (info.rank == 0) pause();
    std::raise(SIGKILL);
  };
  expect_outcome(
      search(trial), 0,
      AllOf(HasSubstr("rank 1 on here: the trial was killed by SIGKILL"),
            Not(HasSubstr("did not connect")), HasSubstr("rank 0 has P2P off and SHM off")));
}

TEST(Trial, TheUsersOwnSettingStandsEvenIfNothingElseWorks) {
  const auto trial = [](const ConnectionInfo& /*info*/, const auto& /*connected*/) {
    if (!is_on("NCCL_P2P_DISABLE")) throw RunError({.what = "peer access failed"});
  };
  expect_outcome(search(trial, "NCCL_P2P_DISABLE"), kExitRunFailed,
                 AllOf(ContainsRegex("NCCL does not work.*NCCL_SHM_DISABLE=1.*peer access failed"),
                       Not(HasSubstr("NCCL_P2P_DISABLE=1"))));
}

}  // namespace
}  // namespace fairtrain::distributed
