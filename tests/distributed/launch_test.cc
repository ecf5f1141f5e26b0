#include "fairtrain/distributed/launch/launch.h"

#include <ATen/ops/full.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/distributed/group.h"
#include "tests/distributed/fresh_process.h"

namespace fairtrain::distributed {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr double kHeartbeatTimeout = 3;

std::function<int()> on_ranks(int size, const RankBody& body, double heartbeat_timeout = 60) {
  return [=] {
    return launch({.world_size = size, .heartbeat_timeout_seconds = heartbeat_timeout},
                  {.force_cpu = true}, body);
  };
}

/// Rank 1 repeats `work` for longer than the heartbeat timeout, while rank 0 waits for it.
std::function<int()> keeping_rank_0_waiting(const std::function<void()>& work) {
  const auto body = [=](Group& group) {
    group.advance("saving", 4);
    for (const Deadline end(Seconds(kHeartbeatTimeout + 2)); group.rank() == 1 && !end.passed();) {
      work();
    }
    group.gather_text("the save", "");
    return 0;
  };
  return on_ranks(2, body, kHeartbeatTimeout);
}

void nap() { std::this_thread::sleep_for(std::chrono::milliseconds(200)); }

TEST(Launch, CollectivesGiveEveryRankTheRightValues) {
  const auto body = [](Group& group) {
    const int rank = group.rank();
    const auto filled = [](float value) { return at::full({5}, value); };
    const at::Tensor sum = filled(rank + 1);
    const at::Tensor copy = filled(rank);
    const at::Tensor received = filled(-1);
    group.all_reduce(sum);
    group.broadcast(copy, 2);
    group.exchange(filled(rank), (rank + 1) % 3, received, (rank + 2) % 3);
    FT_CHECK(sum.equal(filled(6)), "all_reduce");
    FT_CHECK(copy.equal(filled(2)), "broadcast");
    FT_CHECK(received.equal(filled((rank + 2) % 3)), "exchange");
    const std::vector<std::string> texts{"", std::string("a\0b", 3), "longer text"};
    FT_CHECK(group.gather_text("a test", texts[rank]) == texts, "gather_text");
    FT_CHECK(group.local_size() == 3, "local_size");
    return 0;
  };
  expect_outcome(on_ranks(3, body), 0, Not(HasSubstr("error")));
}

TEST(Launch, DisagreementNamesEachRanksValue) {
  const auto body = [](Group& group) {
    std::vector<Fact> facts{{"seed", "1"}, {"lr", group.rank() == 1 ? "0.2" : "0.1"}};
    if (group.rank() == 2) facts.push_back({"extra", "x"});
    require_agreement(group, facts);
    return 0;
  };
  expect_outcome(on_ranks(3, body), kExitBadInput,
                 AllOf(HasSubstr("in lr\n  ranks 0, 2: 0.1\n  rank 1: 0.2"),
                       HasSubstr("in extra\n  ranks 0-1: (not set)\n  rank 2: x"),
                       Not(HasSubstr("seed")), Not(ContainsRegex("in lr.*in lr"))));
}

TEST(Launch, AnExceptionOnAnotherThreadIsAFailureLikeAnyOther) {
  const auto body = [](Group& group) {
    if (group.rank() == 1) std::thread([] { throw RunError({.what = "lost in a thread"}); }).join();
    group.gather_text("a test", "");
    return 0;
  };
  expect_outcome(on_ranks(2, body), kExitRunFailed,
                 AllOf(HasSubstr("lost in a thread\n  from: rank 1"), Not(HasSubstr("terminate"))));
}

TEST(Launch, LongWorkThatBeatsThePulseIsNoHang) {
  expect_outcome(keeping_rank_0_waiting([] {
                   nap();
                   pulse::beat();
                 }),
                 0, Not(HasSubstr("error")));
}

TEST(Launch, LongComputationOnACpuIsNoHang) {
  expect_outcome(keeping_rank_0_waiting([] {}), 0, Not(HasSubstr("error")));
}

TEST(Launch, LongIdlenessIsAHang) {
  const auto sleep = [] { std::this_thread::sleep_for(std::chrono::minutes(1)); };
  expect_outcome(keeping_rank_0_waiting(sleep), kExitRunFailed,
                 AllOf(ContainsRegex("rank 1 on .* is stuck: no progress for 3 s in saving"),
                       HasSubstr("saving, update 4 (waiting in the save)")));
}

}  // namespace
}  // namespace fairtrain::distributed
