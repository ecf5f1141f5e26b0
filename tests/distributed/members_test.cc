#include "fairtrain/distributed/join/members.h"

#include <gmock/gmock.h>

#include "fairtrain/distributed/join/record.h"

namespace fairtrain::distributed {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Member member(int rank, const std::string& host) {
  return {.version = "1.0.0", .rank = rank, .size = 2, .host = host};
}

void expect_refusal(const std::vector<Member>& arrivals, const std::string& text) {
  EXPECT_THAT([&] { seat(arrivals, {}); }, ThrowsMessage<UserError>(HasSubstr(text)));
}

TEST(Members, IsFullOnlyWithEveryRankAndIgnoresLatecomers) {
  EXPECT_FALSE(seat({member(1, "b")}, {}));
  const auto members = seat({member(1, "b"), member(0, "a"), member(1, "c")}, {});
  ASSERT_TRUE(members);
  EXPECT_EQ(members->at(0).host, "a");
  EXPECT_EQ(members->at(1).host, "b");
}

TEST(Members, NamesEachRanksVersion) {
  Member newer = member(1, "b");
  newer.version = "1.1.0";
  expect_refusal({newer, member(0, "a")}, "version of fairtrain\n  rank 0: 1.0.0\n  rank 1: 1.1.0");
}

TEST(Members, RefusesAMixOfCpusAndGpus) {
  std::vector arrivals{member(0, "a"), member(1, "b")};
  arrivals[0].backend = "NCCL on GPUs";
  arrivals[1].backend = "Gloo on CPUs";
  expect_refusal(arrivals, "rank 1: Gloo on CPUs");
}

TEST(Members, NamesRunsOfRanks) {
  EXPECT_EQ(name_ranks({3}), "rank 3");
  EXPECT_EQ(name_ranks({0, 1, 2, 5, 7, 8}), "ranks 0-2, 5, 7-8");
}

TEST(Record, CarriesAnyTextAndDropsAnIncompleteTail) {
  const std::string awkward("a \"b\"\\\n\0\xff", 9);
  const std::string text = record::encode(std::vector{member(0, awkward), member(1, "")});
  const auto members = record::decode_all<Member>(text + text.substr(0, 12));
  ASSERT_EQ(members.size(), 2);
  EXPECT_EQ(members[0].host, awkward);
  EXPECT_EQ(members[1].rank, 1);
}

}  // namespace
}  // namespace fairtrain::distributed
