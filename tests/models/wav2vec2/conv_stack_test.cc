#include "fairtrain/models/wav2vec2/nn/conv_stack.h"

#include <gtest/gtest.h>

namespace fairtrain::wav2vec2 {
namespace {

TEST(ConvStack, ReadsEverySpellingOfTheStandardStack) {
  for (const char* text : {"[(512, 10, 5)] + [(512, 3, 2)] * 4 + [(512,2,2)] + [(512,2,2)]",
                           "[[512,10,5]] + 2 * [(512,3,2),(512,3,2),] + [(512,2,2)] * 2 * 1"}) {
    const auto stack = ConvStack::parse(text);
    ASSERT_TRUE(stack) << text;
    EXPECT_EQ(stack->layers.size(), 7);
    EXPECT_EQ(stack->hop(), 320);
    for (const int64_t samples : {400, 719, 720, 16000}) {
      EXPECT_EQ(stack->frames(samples), (samples - 400) / 320 + 1);
    }
    EXPECT_EQ(stack->frames(399), 0);
  }
}

TEST(ConvStack, RefusesAllElse) {
  for (const char* text :
       {"", "[]", "[(1,2)]", "[(1,2,0)]", "[(1,2,3)] +", "[(1,2,3)] x", "[(1,2,3)",
        "[(1,1,1)] * 999999 * 999999 * 999999 * 999999", "[(8,2,2)] * 40"}) {
    EXPECT_FALSE(ConvStack::parse(text)) << text;
  }
}

}  // namespace
}  // namespace fairtrain::wav2vec2
