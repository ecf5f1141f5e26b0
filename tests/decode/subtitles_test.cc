#include "fairtrain/decode/subtitles.h"

#include <nlohmann/json.hpp>

#include "tests/support/files.h"

namespace fairtrain::decode {
namespace {

Transcript one_word(std::string word) { return {.words = {{std::move(word), 0, 1}}, .seconds = 1}; }

TEST(Subtitles, WordsAreNeverMarkup) {
  const auto cue = [](std::string word) { return to_srt(one_word(std::move(word))).substr(32); };
  EXPECT_EQ(cue("<unk>-->"), "&lt;unk&gt;--&gt;\n\n");
  EXPECT_EQ(cue("AT&T"), "AT&T\n\n");
  EXPECT_EQ(cue("&lt;"), "&amp;lt;\n\n");
  EXPECT_EQ(cue("{\\an8}\n"), "{\u2060\\an8}\\n\n\n");
  EXPECT_THAT(to_vtt(one_word("<b>&\x1b")), ::testing::EndsWith("&lt;b&gt;&amp;\\x1b\n\n"));
}

TEST(Subtitles, AnyFileNameGivesOneLineOfTwoCells) {
  EXPECT_EQ(to_tab_separated("a\tb\n.wav", one_word("GO")), "a\\tb\\n.wav\tGO\n");
  EXPECT_EQ(to_tab_separated("=1+1.wav", one_word("=A1")), "./=1+1.wav\t =A1\n");
}

TEST(Subtitles, AnyFileNameGivesValidJson) {
  const auto object = nlohmann::json::parse(to_json("caf\xe9\n.wav", one_word("\"GO\"")));
  EXPECT_EQ(object["path"], "caf\\xe9\n.wav");
  EXPECT_EQ(object["text"], "\"GO\"");
}

}  // namespace
}  // namespace fairtrain::decode
