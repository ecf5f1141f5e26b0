#include "fairtrain/data/token_file.h"

#include "fairtrain/data/token_blocks.h"
#include "tests/support/text_reference.h"

namespace fairtrain::data {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(TokenBlocks, AreFairseqsInEachBreakMode) {
  const auto table = testing::recorded_text("tables/token_blocks");
  const TokenFile file(testing::fixture("text/corpus/documents-bin/train"), 1000);
  std::vector<int64_t> lengths;
  for (int64_t row = 0; row < file.rows(); ++row) lengths.push_back(file.length(row));
  for (const auto& [name, mode] : {std::pair{"none", BreakMode::kNone},
                                   {"complete", BreakMode::kComplete},
                                   {"complete_doc", BreakMode::kCompleteDoc},
                                   {"eos", BreakMode::kEos}}) {
    std::vector<int64_t> bounds;
    for (const auto& [begin, end] :
         cut_token_blocks(lengths, table["tokens_per_sample"].get<int64_t>() - 1, mode))
      bounds.insert(bounds.end(), {begin, end});
    EXPECT_EQ(bounds, table[name].get<std::vector<int64_t>>()) << name;
  }
}

class TwoRows : public ::testing::Test {
 protected:
  TwoRows() {
    TokenFileWriter writer(prefix, 70'000);
    writer.add(std::vector<int32_t>{69'999, 2, 2}, std::vector<int32_t>{2, 1});
    writer.finish();
  }

  std::string problem(int64_t symbols = 70'000) const {
    return testing::user_error([&] { TokenFile(prefix, symbols); });
  }

  testing::TempFolder folder;
  std::string prefix = folder.path() / "train";
};

TEST_F(TwoRows, ReadBackWithIdsOf32Or64Bits) {
  EXPECT_THAT(TokenFile(prefix, 70'000).row(0), ElementsAre(69'999, 2));
  std::string index = read_file(prefix + ".idx");
  index[17] = 5;
  index[26 + 8 + 8] = 16;
  const std::array<int64_t, 3> ids = {7, 2, 2};
  folder.write("train.idx", index);
  folder.write("train.bin", {reinterpret_cast<const char*>(ids.data()), sizeof ids});
  EXPECT_THAT(TokenFile(prefix, 8).row(0), ElementsAre(7, 2));
}

TEST_F(TwoRows, NameAnIdOutsideTheDictionary) {
  EXPECT_THAT(problem(69'999), HasSubstr("train.bin, line 1"));
}

TEST_F(TwoRows, AreRefusedWhereverEitherFileIsCutOrAnIndexByteIsWrong) {
  for (const char* name : {"train.bin", "train.idx"}) {
    const std::string whole = read_file(folder.path() / name);
    for (size_t size = 0; size < whole.size(); ++size) {
      folder.write(name, whole.substr(0, size));
      EXPECT_THAT(problem(), HasSubstr("cut short")) << name << ' ' << size;
    }
    folder.write(name, whole);
  }
  const std::string index = read_file(prefix + ".idx");
  for (size_t place = 0; place < index.size(); ++place) {
    folder.write("train.idx", std::string(index).replace(place, 1, "\x80"));
    EXPECT_THAT(problem(), HasSubstr("train.")) << place;
  }
}

}  // namespace

}  // namespace fairtrain::data
