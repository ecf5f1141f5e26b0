// Slices of archives, remembered headers, and written copies.

#include "fairtrain/base/files.h"

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/excerpt.h"
#include "fairtrain/audio/slice.h"
#include "tests/audio/wave.h"
#include "tests/support/files.h"

namespace fairtrain::audio {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::TempFolder;
using testing::user_error;
using testing::wave;

TEST(Slice, ReadsAsTheFileDoes) {
  const TempFolder folder;
  for (const char* name : {"fairseq/corpus/audio/valid_00.flac", "audio/xing.mp3"}) {
    const std::string content = read_file(testing::fixture(name));
    const std::vector<float> expected = load(testing::fixture(name), 16000);
    const std::string archive = folder.write("all.zip", "header " + content + content);
    const std::string slice = fmt::format("{}:7:{}", archive, content.size());
    EXPECT_TRUE(file_or_slice_exists(slice));
    EXPECT_EQ(probe(slice).samples, expected.size());
    EXPECT_EQ(load(slice, 16000), expected);
  }
}

TEST(Slice, AFileWhoseNameLooksLikeASliceWins) {
  const TempFolder folder;
  folder.write("take 10", "not audio");
  EXPECT_THAT(load(folder.write("take 10:30:05", wave({16384})), 16000), ElementsAre(0.5));
}

TEST(Slice, SaysWhatIsWrong) {
  const TempFolder folder;
  const std::string archive = folder.write("all.zip", "header " + wave({1, 2, 3}));
  EXPECT_THAT(user_error([&] { probe(archive + ":7:51"); }), HasSubstr("beyond the archive's end"));
  EXPECT_THAT(user_error([&] { probe(archive + ":0:50"); }), HasSubstr("without compression"));
  EXPECT_THAT(user_error([&] { probe(archive + "x:7:50"); }), HasSubstr("No such file"));
}

TEST(Probe, ALargeFileThatChangesIsMeasuredAgain) {
  const TempFolder folder;
  for (const int samples : {600'000, 600'000, 700'000}) {
    EXPECT_EQ(probe(folder.write("long.wav", testing::silent_wave(samples))).samples, samples);
  }
}

TEST(WriteFlac, ScalesLoudSamplesDownInsteadOfClipping) {
  const TempFolder folder;
  const std::filesystem::path file = folder.path() / "copy.flac";
  write_flac(file, std::vector<float>{-1, 0.25}, 16000);
  EXPECT_THAT(load(file, 16000), ElementsAre(-1, 0.25));
  write_flac(file, std::vector<float>{-2, 0.5}, 16000);
  EXPECT_THAT(load(file, 16000), ElementsAre(-1, 0.25));
  write_flac(file, std::vector<float>{-8192, 1}, 16000);
  EXPECT_THAT(load(file, 16000), ElementsAre(-0.25, 0x1p-15));
}

}  // namespace
}  // namespace fairtrain::audio
