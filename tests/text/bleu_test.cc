#include "fairtrain/text/bleu.h"

#include "tests/support/text_reference.h"

namespace fairtrain::text {
namespace {

TEST(Bleu, CountsAndScoresAsSacrebleu) {
  for (const auto& entry : testing::recorded_text("tables/sacrebleu")) {
    const BleuTokenizer tokenizer =
        entry["tokenizer"] == "13a" ? BleuTokenizer::k13a : BleuTokenizer::kNone;
    BleuCounts counts;
    for (size_t i = 0; i < entry["hypotheses"].size(); ++i) {
      counts.add(bleu_words(entry["hypotheses"][i].get<std::string>(), tokenizer),
                 bleu_words(entry["references"][i].get<std::string>(), tokenizer));
    }
    EXPECT_EQ(nlohmann::ordered_json(counts.matches), entry["counts"]);
    EXPECT_EQ(nlohmann::ordered_json(counts.totals), entry["totals"]);
    EXPECT_EQ(counts.hypothesis_words, entry["sys_len"]);
    EXPECT_EQ(counts.reference_words, entry["ref_len"]);
    EXPECT_NEAR(counts.score(), entry["bleu"].get<double>(), 1e-10);
  }
}

}  // namespace

}  // namespace fairtrain::text
