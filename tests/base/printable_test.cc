#include "fairtrain/base/printable.h"

#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "tests/support/files.h"

namespace fairtrain {
namespace {

TEST(Printable, ShowsWhatWouldSteerATerminal) {
  EXPECT_EQ(printable("a\tb\nc\x1b[2J\x7f"), R"(a\tb\nc\x1b[2J\x7f)");
  EXPECT_EQ(printable("caf\xe9 \xc2\x9b \xe2\x80\xa8"), R"(caf\xe9 \u009b \u2028)");
  EXPECT_EQ(printable("a\tb\n", "\n"), "a\\tb\n");
  EXPECT_EQ(printable("café 录音 می\u200Cروم C:\\x"), "café 录音 می\u200Cروم C:\\x");
}

TEST(Printable, JsonBecomesValidAndKeepsItsText) {
  const auto read = nlohmann::json::parse(printable_json("[\"caf\xe9\",\n\"é\xc2\x9b\"]"));
  EXPECT_EQ(read, nlohmann::json({"caf\\xe9", "é\xc2\x9b"}));
}

TEST(Printable, LongTextKeepsItsEndsAsWholeCharacters) {
  EXPECT_EQ(shortened("short", 5), "short");
  EXPECT_EQ(shortened("éééééé", 6), "é [8 more bytes] é");
}

TEST(Printable, AnErrorIsShortAndSendsNoControls) {
  const std::string message = UserError({"\x1b" + std::string(1'000'000, 'x'), "a\nb", ""}).what();
  EXPECT_LT(message.size(), 11'000);
  EXPECT_THAT(message, ::testing::StartsWith("error: \\x1bxx"));
  EXPECT_THAT(message, ::testing::EndsWith("xx\n  at: a\\nb"));
}

TEST(Lines, AHugeOneIsRefusedByItsLimit) {
  const testing::TempFolder folder;
  std::string content = "fine\n";
  content.resize(17'000'000, 'x');
  const auto file = folder.write("huge.tsv", content);
  const std::string message = testing::user_error([&] { for_each_line(file, [](auto, auto) {}); });
  EXPECT_THAT(message, ::testing::HasSubstr("limit of 16 MB"));
  EXPECT_THAT(message, ::testing::HasSubstr("huge.tsv:2"));
}

}  // namespace
}  // namespace fairtrain
