#include <vector>

#include "fairtrain/text/dictionary.h"
#include "fairtrain/text/error_rate.h"
#include "fairtrain/text/fields.h"
#include "fairtrain/text/words.h"
#include "tests/support/files.h"

namespace fairtrain::text {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using testing::user_error;

Dictionary read_dictionary(std::string_view content) {
  return Dictionary::read(testing::TempFolder().write("dict.txt", content));
}

std::string dictionary_error(std::string_view content) {
  return user_error([&] { read_dictionary(content); });
}

TEST(Fields, CountsAreWholeAndNotNegative) {
  EXPECT_EQ(parse_count("16000"), 16000);
  for (const char* field : {"", "-1", "1.5", "12x", "99999999999999999999"}) {
    EXPECT_EQ(parse_count(field), std::nullopt) << field;
  }
}

TEST(Dictionary, NumbersSymbolsAfterTheSpecials) {
  const Dictionary dictionary = Dictionary::read(testing::fixture("fairseq/corpus/dict.ltr.txt"));
  EXPECT_THAT(dictionary.encode("<s> <pad> </s> <unk> | E S"), ElementsAre(0, 1, 2, 3, 4, 5, 6));
  EXPECT_THAT(dictionary.encode("  E\t e  "), ElementsAre(5, Dictionary::kUnknown));
  EXPECT_EQ(dictionary.find("e"), std::nullopt);
}

TEST(Dictionary, ReadsTheSameHoweverTheFileWasSaved) {
  for (const char* content :
       {"| 9\n7 3\nÜ 1", "\uFEFF| 9\r\n7 3\r\nÜ 1\r\n\r\n", "|\t9 \n7   3\t\n\nÜ 1\n \n"}) {
    EXPECT_EQ(read_dictionary(content), Dictionary({"|", "7", "Ü"})) << content;
  }
}

TEST(Dictionary, OverwriteFlagGivesASymbolANewIndex) {
  const Dictionary dictionary = read_dictionary("A 1\nA 1 #fairseq:overwrite\nB 1\n");
  EXPECT_THAT(dictionary.encode("A B"), ElementsAre(5, 6));
  const Dictionary restored = Dictionary::restore(dictionary.symbols());
  EXPECT_EQ(restored, dictionary);
  EXPECT_THAT(restored.encode("A B"), ElementsAre(5, 6));
}

TEST(Dictionary, ARowForTheSpaceKeepsItsIndex) {
  EXPECT_EQ(read_dictionary("  412\n\t 3\n 2\n  A 1\n"), Dictionary({" ", "\t", "", "A"}));
}

TEST(Dictionary, OneTooLargeToSaveIsRefused) {
  std::string rows;
  for (int i = 0; i <= 450'000; ++i) rows += fmt::format("w{} 1\n", i);
  EXPECT_THAT(dictionary_error(rows), AllOf(HasSubstr("more than 450000"), HasSubstr(":450001")));
}

TEST(Dictionary, RefusesABadRowByItsLine) {
  for (const std::string row : {"B", "B many", "B C 1", "B #fairseq:overwrite"}) {
    EXPECT_THAT(dictionary_error("A 1\n" + row),
                AllOf(HasSubstr("found '" + row + "'"), HasSubstr("dict.txt:2")));
  }
  EXPECT_THAT(dictionary_error("A 1\n\nA 2"),
              AllOf(HasSubstr("repeats the symbol 'A'"), HasSubstr("dict.txt:3")));
  EXPECT_THAT(dictionary_error("<pad> 1"), HasSubstr("already begins with"));
  EXPECT_THAT(dictionary_error("\n"), HasSubstr("is empty"));
  EXPECT_THAT(user_error([] { Dictionary({"A", "A"}); }), HasSubstr("repeats the symbol 'A'"));
}

std::string words(std::string_view line, std::string_view post_process) {
  std::vector<std::string> symbols = Dictionary().symbols();
  for (const std::string_view symbol : split_fields(line)) symbols.emplace_back(symbol);
  const Dictionary dictionary = Dictionary::restore(symbols);
  return join_symbols(dictionary, dictionary.encode(line), post_process);
}

TEST(Words, EverySpellingGivesTheWords) {
  EXPECT_EQ(words("| R E D | | S U N |", "letter"), "RED SUN");
  EXPECT_EQ(words("▁RE D ▁SUN", "sentencepiece"), "RED SUN");
  EXPECT_EQ(words("_RE D _SUN", "wordpiece"), "RED SUN");
  EXPECT_EQ(words("<SIL> RED <SIL> SUN", "silence"), "RED SUN");
  EXPECT_EQ(words("RE D_EOW SUN_EOW", "_EOW"), "RED SUN");
  EXPECT_EQ(words("RE@@ D SUN@@", "subword_nmt"), "RED SUN");
  EXPECT_EQ(words("RE@@ D SUN", "@@ "), "RED SUN");
  EXPECT_EQ(words("R E |", "none"), "R E |");
}

TEST(Words, UnknownIsTheOnlySpecialShown) {
  EXPECT_EQ(join_symbols(Dictionary({"A"}), std::vector<int64_t>{0, 4, 1, 3, 2}, "letter"),
            "A<unk>");
  for (const std::string& name : post_process_names()) EXPECT_EQ(words("", name), "");
}

TEST(Words, WrongNameIsAnsweredWithTheList) {
  EXPECT_THAT(user_error([] { words("A", "letters"); }),
              AllOf(HasSubstr("'letters'"), HasSubstr("'sentencepiece'")));
}

TEST(ErrorRate, CountsTheFewestEdits) {
  EXPECT_THAT(character_errors("kitten", "sitting"), FieldsAre(3, 7));
  EXPECT_THAT(word_errors("B C D E", "A B C D"), FieldsAre(2, 4));
  EXPECT_THAT(word_errors(" A  B ", "A B"), FieldsAre(0, 2));
  EXPECT_THAT(word_errors("A B C", "A\u00A0B\u3000C"), FieldsAre(0, 3));
  EXPECT_THAT(word_errors("", "A B"), FieldsAre(2, 2));
  EXPECT_THAT(word_errors("A B", ""), FieldsAre(2, 0));
  EXPECT_THAT(symbol_errors(std::vector<int64_t>{5, 4}, std::vector<int64_t>{4, 5, 6}),
              FieldsAre(2, 3));
}

TEST(ErrorRate, CharactersAreCodePointsAndInnerSpaces) {
  EXPECT_THAT(character_errors("Koln 录", "Köln 录音"), FieldsAre(2, 7));
  EXPECT_THAT(character_errors(" AB ", "A B"), FieldsAre(1, 3));
}

TEST(ErrorRate, RateIsThatOfTheSums) {
  ErrorCount count;
  EXPECT_EQ(count.percent(), 0);
  count += {.errors = 5, .total = 1};
  count += {.errors = 0, .total = 3};
  EXPECT_EQ(count.percent(), 125);
}

TEST(Dictionary, MayHaveOtherSpecialsThanFairseqs) {
  const Dictionary tokens = Dictionary::restore({"<blk>", "<sos/eos>", "<unk>", "A", "|"},
                                                {.blank = 0, .pad = 0, .end = 1, .unknown = 2});
  EXPECT_THAT(tokens.encode("A Z"), ElementsAre(3, 2));
  EXPECT_EQ(join_symbols(tokens, std::vector<int64_t>{0, 3, 4, 2, 1}, "letter"), "A <unk>");
}

}  // namespace
}  // namespace fairtrain::text
