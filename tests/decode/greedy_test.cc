#include "fairtrain/decode/ctc/greedy.h"

#include <gtest/gtest.h>

namespace fairtrain::decode {
namespace {

using Symbols = std::vector<int64_t>;

TEST(CollapseCtc, MergesRepeatsUnlessABlankPartsThem) {
  EXPECT_EQ(collapse_ctc(Symbols{5, 5, 0, 0, 5, 6, 6, 0}), (Symbols{5, 5, 6}));
}

TEST(CollapseCtc, GivesNothingForSilence) {
  EXPECT_EQ(collapse_ctc(Symbols{0, 0}), Symbols{});
  EXPECT_EQ(collapse_ctc({}), Symbols{});
}

}  // namespace
}  // namespace fairtrain::decode
