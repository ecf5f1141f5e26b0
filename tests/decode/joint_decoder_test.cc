#include "fairtrain/decode/ctc/joint_decoder.h"

#include <cmath>

#include "fairtrain/text/normalize.h"
#include "tests/support/files.h"

namespace fairtrain::decode {
namespace {

/// Two frames. The first alphabet spells 가, 나 or 다 in two letters, and the second in one.
std::string decode(std::array<float, 3> first, std::array<float, 3> second, JointOptions options) {
  const text::Dictionary letters({"\u1100", "\u1102", "\u1103", "\u1161"});
  const text::Dictionary syllables({"가", "나", "다"});
  std::vector<float> chances = {0, 0, 0,         0,         first[0],  first[1], first[2], 0, 0, 0,
                                0, 0, second[0], second[1], second[2], 0,        0,        0, 0, 0,
                                0, 0, 1,         1,         0,         0,        0,        0, 0, 0};
  for (float& chance : chances) chance = std::log(chance);
  const JointDecoder decoder(letters, syllables, "letter", options);
  return text::compose(join_words(decoder.decode({chances, decoder.columns()})));
}

TEST(JointDecoder, ASentenceThatBothAlphabetsRankSecondCanWin) {
  const std::array first = {0.6F, 0.4F, 0.0F}, second = {0.0F, 0.45F, 0.55F};
  EXPECT_EQ(decode(first, second, {}), "나");
  EXPECT_EQ(decode(first, second, {.take_larger = true}), "가");
  EXPECT_EQ(decode(first, second, {.second_weight = 0.6, .take_larger = true}), "다");
  EXPECT_EQ(decode(first, second, {.second_weight = 0}), "가");
  EXPECT_EQ(decode(first, second, {.second_weight = 1}), "다");
  // With one hypothesis in each list, neither holds it.
  EXPECT_EQ(decode(first, second, {.beam = {.hypotheses = 1}}), "가");
}

}  // namespace
}  // namespace fairtrain::decode
