#include "fairtrain/text/normalize.h"

#include "fairtrain/base/random.h"
#include "fairtrain/text/change_tally.h"
#include "tests/support/files.h"

namespace fairtrain::text {
namespace {

void expect_words(const Normalization& rules,
                  std::initializer_list<std::pair<const char*, const char*>> cases) {
  for (const auto& [written, words] : cases) EXPECT_EQ(normalize(written, rules).words, words);
}

TEST(Normalize, ChangesNoLetterUnasked) {
  expect_words({}, {{"น้ำ ทำ", "น้ำ ทำ"},
                    {"დღეს კარგია.", "დღეს კარგია"},
                    {"Maße, Masse", "MAẞE MASSE"},
                    {"sık sik", "SıK SIK"},
                    {"ㅋㅋ Ｔ", "ㅋㅋ Ｔ"},
                    {"cafe\u0301", "CAFÉ"},
                    {"می\u200Cروم", "می\u200Cروم"},
                    {"Hawaiʻi", "HAWAIʻI"}});
  expect_words({.letter_case = LetterCase::kKeep}, {{"tʰa tha ma˥˩", "tʰa tha ma˥˩"}});
}

TEST(Normalize, OtherFormsAreAChoice) {
  expect_words({.letter_case = LetterCase::kKeep, .form = UnicodeForm::kNfkc},
               {{"tʰ Ｔ don´t", "th T don't"}});
  expect_words({.form = UnicodeForm::kNone}, {{"cafe\u0301", "CAFE\u0301"}});
}

TEST(Normalize, CaseFollowsTheLanguage) {
  expect_words({.language = "tr"}, {{"ılık istanbul", "ILIK İSTANBUL"}});
  expect_words({.letter_case = LetterCase::kLower, .language = "az"}, {{"ILIK İZ", "ılık iz"}});
  expect_words({.letter_case = LetterCase::kLower}, {{"ΟΔΟΣ ΣΑΣ.", "οδος σας"}});
  expect_words({.language = "el"}, {{"ή η", "Ή Η"}});
}

TEST(Normalize, AMarkInsideAWordDoesNotCutIt) {
  expect_words({}, {{"El col·legi.", "EL COL·LEGI"},
                    {"Shé:kon, a:'a: so", "SHÉ:KON A:'A SO"},
                    {"don´t don’t don`t", "DON'T DON'T DON'T"},
                    {"Ինչո՞ւ ո՛չ։", "ԻՆՉՈՒ ՈՉ"},
                    {"צה״ל צה\"ל ג׳ורג׳", "צה״ל צה\"ל ג׳ורג׳"},
                    {"Hai!om", "HAI!OM"},
                    {"བོད་སྐད།", "བོད་སྐད"},
                    {"soft\u00ADware", "SOFTWARE"}});
}

TEST(Normalize, AMarkBetweenWordsPartsThem) {
  expect_words({}, {{"go-on and/or yes,no", "GO ON AND OR YES NO"},
                    {"the end.Next wait...what", "THE END NEXT WAIT WHAT"},
                    {"他说:你好，世界", "他说 你好 世界"},
                    {"'tis ‘a b’ a|b", "'TIS A B A B"},
                    {"so [a noise] <unk> on [", "SO ON"},
                    {"love ❤\uFE0F it", "LOVE IT"},
                    {"a\u00A0b\u3000c\u200Bd", "A B C D"}});
}

TEST(Normalize, KeptMarksCountAsLetters) {
  expect_words({.kept_marks = U"-:’"}, {{"Go-on, wáhi: ’a b’", "GO-ON WÁHI: ’A B’"}});
  EXPECT_FALSE(normalize("#ao", {.kept_marks = U"#"}).has_numerals);
  EXPECT_TRUE(normalize("#ao", {}).has_numerals);
}

TEST(Normalize, LosesNoLetterAndRecordsEveryChange) {
  constexpr std::u32string_view kLetters = U"aZßıʰำდ你",
                                kOthers = U" .'’´:·!-՞\u00A0\u00AD\u200D\t|";
  const auto letters_of = [&](std::u32string text) {
    std::erase_if(text, [&](char32_t point) { return kLetters.find(point) == kLetters.npos; });
    return to_utf8(text);
  };
  Random random(RandomKey(2));
  for (int trial = 0; trial < 3000; ++trial) {
    std::u32string points;
    for (int64_t left = random.below(10); left > 0; --left) {
      const std::u32string_view pool = random.below(2) == 0 ? kLetters : kOthers;
      points += pool[random.below(std::ssize(pool))];
    }
    const std::string written = to_utf8(points);
    const Normalized normal = normalize(written, {.letter_case = LetterCase::kKeep});
    ASSERT_EQ(letters_of(to_code_points(normal.words)), letters_of(points)) << written;
    ASSERT_EQ(normal.words, single_spaced(normal.words)) << written;
    ASSERT_TRUE(normal.words == single_spaced(written) || !normal.changes.empty()) << written;
  }
}

TEST(ChangeTally, CountsEachKindWithExamples) {
  ChangeTally tally;
  EXPECT_EQ(tally.summary(), "");
  tally.add(normalize("Cafe\u0301, l·l, don´t [cough]", {}).changes, "a.tsv:2");
  tally.add(normalize("SO\u00A0O\u00ADN, YES.", {}).changes, "a.tsv:3");
  EXPECT_EQ(tally.summary(),
            "Unicode form changed: 1 transcripts, first a.tsv:2\n"
            "  Café, [U+0065 U+0301 -> U+00E9] (1)\n"
            "case changed: 1 transcripts, first a.tsv:2\n  Café -> CAFÉ\n"
            "annotations removed: 1 transcripts, first a.tsv:2\n  [cough] (1)\n"
            "punctuation removed: 2 transcripts, first a.tsv:2\n  , (3)  . (1)\n"
            "apostrophes unified: 1 transcripts, first a.tsv:2\n  ´ -> ' (1)\n"
            "invisible marks removed: 1 transcripts, first a.tsv:3\n  U+00AD (1)\n"
            "other spaces replaced: 1 transcripts, first a.tsv:3\n  U+00A0 (1)\n"
            "marks kept inside words: 1 transcripts, first a.tsv:2\n  · (1)\n");
}

}  // namespace
}  // namespace fairtrain::text
