#include "fairtrain/text/tokenizer.h"

#include <fmt/ranges.h>

#include "tests/support/text_reference.h"

namespace fairtrain::text {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tokenizer recorded_gpt2(bool with_numbers) {
  Tokenizer::Files files = {
      {Tokenizer::kGpt2Merges, read_file(testing::fixture("text/corpus/bpe/vocab.bpe"))}};
  if (with_numbers)
    files[Tokenizer::kGpt2Numbers] = read_file(testing::fixture("text/corpus/bpe/encoder.json"));
  return *Tokenizer::of(files, "bpe");
}

TEST(Gpt2Bpe, CutsAndNumbersAsRecordedWithOrWithoutItsEncoderFile) {
  const auto table = testing::recorded_text("tables/bpe");
  for (const bool with_numbers : {true, false}) {
    const Tokenizer bpe = recorded_gpt2(with_numbers);
    for (const auto& entry : table["encode"]) {
      const auto line = entry["text"].get<std::string>();
      EXPECT_EQ(split_as_gpt2(line), entry["pieces"].get<std::vector<std::string>>());
      EXPECT_EQ(bpe.encode(line),
                fmt::format("{}", fmt::join(entry["ids"].get<std::vector<int64_t>>(), " ")));
      EXPECT_EQ(bpe.decode(bpe.encode(line)), line);
    }
    for (const auto& entry : table["decode"])
      EXPECT_EQ(bpe.decode(entry["symbols"].get<std::string>()), entry["text"].get<std::string>());
  }
}

TEST(Merges, JoinEveryOccurrenceOfTheFirstPairBeforeAnyOther) {
  const Merges merges("#version: 0.2\nab a\na b\na a\n", "codes");
  EXPECT_THAT(merges.apply({"a", "b", "a", "b"}), ElementsAre("ab", "ab"));
  EXPECT_THAT(merges.apply({"a", "b", "a", "a", "a", "a"}), ElementsAre("aba", "aa", "a"));
  EXPECT_EQ(merges.apply(std::vector<std::string>(200'000, "a")).size(), 100'000);
  EXPECT_THAT(testing::user_error([] { Merges("a b\n{\"a\":\n", "codes"); }), HasSubstr("codes:2"));
}

TEST(SubwordNmt, MarksTheEndOfAWordAsItsCodesDo) {
  for (const char* codes :
       {"#version: 0.2\nl o\nlo w</w>\n", "l o 9\nlo w</w> 8\n", "l o\nw </w>\nlo w</w>\n"}) {
    const Tokenizer bpe = *Tokenizer::of({{Tokenizer::kSubwordCodes, codes}}, "codes");
    EXPECT_EQ(bpe.encode(" low  lowé a"), "low lo@@ w@@ é a") << codes;
    EXPECT_EQ(bpe.decode("low lo@@ w@@ é a@@"), "low lowé a");
  }
}

}  // namespace

}  // namespace fairtrain::text
