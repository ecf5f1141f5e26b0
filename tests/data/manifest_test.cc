#include "fairtrain/data/manifest.h"

#include <algorithm>
#include <fstream>

#include "fairtrain/data/transcripts.h"
#include "fairtrain/text/dictionary.h"
#include "fairtrain/text/words.h"
#include "tests/audio/wave.h"
#include "tests/support/files.h"

namespace fairtrain::data {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::silent_wave;
using testing::user_error;

template <class Action>
std::string logged_by(const Action& action) {
  ::testing::internal::CaptureStdout();
  action();
  return ::testing::internal::GetCapturedStdout();
}

std::vector<int64_t> lengths(const Manifest& manifest) {
  return {manifest.all_samples().begin(), manifest.all_samples().end()};
}

class ManifestTest : public ::testing::Test {
 protected:
  Manifest read(std::string_view content) const {
    return Manifest::read(folder.write("train.tsv", content));
  }

  std::string error(std::string_view content) const {
    return user_error([&] { read(content); });
  }

  std::vector<std::string> three_labels(std::string_view content) const {
    return read_labels(folder.write("train.ltr", content), read(".\na\t1\nb\t1\nc\t1\n"));
  }

  testing::TempFolder folder;
};

TEST_F(ManifestTest, ReadsTheSameHoweverTheFileWasSaved) {
  const fs::path audio = folder.write("take 2/b 1.wav", "");
  for (const char* content :
       {"take 2\na.wav\t5\nb 1.wav\t7", "\uFEFFtake 2\r\na.wav\t5\r\nb 1.wav\t7\r\n\r\n",
        "take 2 \na.wav 5 \nb 1.wav    7\t\n \n\n", "take 2,\ra.wav,5\rb 1.wav;7\r"}) {
    const Manifest manifest = read(content);
    EXPECT_THAT(lengths(manifest), ElementsAre(5, 7));
    EXPECT_EQ(manifest.audio_path(1), audio);
    EXPECT_EQ(manifest.where(1), manifest.file().string() + ":3");
  }
}

TEST_F(ManifestTest, TitleAboveTheRootIsSkippedWithANotice) {
  const fs::path audio = folder.write("take 2/b 1.wav", "");
  for (const char* title : {"Training set 2024\n\n", "Exported today,\n,\n", "\n\n"}) {
    const std::string log = logged_by([&] {
      const Manifest manifest = read(fmt::format("{}take 2\na.wav\t5\nb 1.wav\t7", title));
      EXPECT_THAT(lengths(manifest), ElementsAre(5, 7));
      EXPECT_EQ(manifest.audio_path(1), audio);
      EXPECT_EQ(manifest.where(1), manifest.file().string() + ":5");
    });
    EXPECT_THAT(log, HasSubstr("train.tsv:3: the lines above this root are taken for a title"));
  }
  EXPECT_THAT(error("Title\ngone\na.wav\t5"), HasSubstr("an audio folder that exists"));
  EXPECT_THAT(error("a.wav\t5\ntake 2\nb.wav\t7"), HasSubstr("no root line"));
}

TEST_F(ManifestTest, RelativeRootIsTriedBesideTheManifestThenHere) {
  const testing::TempFolder here;
  const fs::path before = fs::current_path();
  fs::current_path(here.path());
  const fs::path far = here.write("audio/a.wav", "");
  EXPECT_TRUE(fs::equivalent(read("audio\na.wav\t1").audio_path(0), far));
  EXPECT_TRUE(fs::equivalent(read(".\naudio/a.wav\t1").audio_path(0), far));
  const fs::path near = folder.write("audio/a.wav", "");
  EXPECT_EQ(read("audio\na.wav\t1").audio_path(0), near);
  fs::current_path(before);
}

TEST_F(ManifestTest, AbsolutePathsNeedNoRoot) {
  const fs::path audio = folder.write("a.wav", "");
  for (const char* root : {"", "/", "gone"}) {
    EXPECT_EQ(read(fmt::format("{}\n{}\t1", root, audio.string())).audio_path(0), audio);
  }
}

TEST_F(ManifestTest, NamesWhatIsWrongAndTheLine) {
  const auto at = [](int line, const char* what) {
    return AllOf(HasSubstr(what), HasSubstr(fmt::format("train.tsv:{}\n", line)));
  };
  EXPECT_THAT(error("a\t5\nb\t7"), at(1, "no root line"));
  EXPECT_THAT(error("a.wav 5"), at(1, "no root line"));
  EXPECT_THAT(error("take 2\na.wav\t5"), at(1, "folder 'take 2' does not exist"));
  EXPECT_THAT(error(".\na.wav\t5\n\nb.wav\t7"), at(3, "blank line"));
  for (const std::string row :
       {"a.wav", "a.wav\t1.5", "a.wav\t-5", "a.wav\t5\t7", "a.wav 16,000"}) {
    EXPECT_THAT(error(".\n" + row), at(2, "expected a path and a sample count"));
  }
  EXPECT_THAT(error(".\n"), HasSubstr("lists no audio"));
  EXPECT_THAT(error(""), HasSubstr("lists no audio"));
}

TEST_F(ManifestTest, AuditUsesTrueLengthsAndSaysSoOnce) {
  folder.write("plain.wav", silent_wave(100));
  folder.write("8k.wav", silent_wave(100, 8000));
  folder.write("stereo.wav", silent_wave(100, 16000, 2));
  Manifest manifest = read(".\nplain.wav 0\n8k.wav 100\n8k.wav 200\nstereo.wav 100\n");
  const std::string log = logged_by([&] { manifest.audit(16000); });
  EXPECT_THAT(lengths(manifest), ElementsAre(100, 200, 200, 100));
  EXPECT_THAT(log, HasSubstr("of 4 audio files, 2 will be resampled to 16000 Hz, 1 will be mixed "
                             "down to mono, 1 had a wrong sample count"));
  EXPECT_EQ(std::ranges::count(log, '\n'), 1);
}

TEST_F(ManifestTest, ResamplingIsNoWarningButAWrongCountIs) {
  folder.write("8k.wav", silent_wave(100, 8000));
  EXPECT_THAT(logged_by([&] { read(".\n8k.wav 100\n").audit(16000); }), HasSubstr("[INFO]"));
  EXPECT_THAT(logged_by([&] { read(".\n8k.wav 7\n").audit(16000); }), HasSubstr("[WARNING]"));
}

TEST_F(ManifestTest, AuditCountsUnreadableFilesAndListsTheFirst) {
  folder.write("good.wav", silent_wave(100));
  folder.write("empty.wav", "");
  std::string content = ".\ngood.wav 100\nempty.wav 100\n";
  for (int i = 0; i < 109; ++i) content += "absent.wav 100\n";
  EXPECT_THAT(
      user_error([&] { read(content).audit(16000); }),
      AllOf(::testing::StartsWith("error: the audio file is empty"), HasSubstr("train.tsv:3 ("),
            HasSubstr("train.tsv:102 ("), Not(HasSubstr("train.tsv:103 (")),
            HasSubstr("absent.wav"), HasSubstr("110 of 111 audio files cannot be read")));
}

TEST_F(ManifestTest, SampleShowsTheRateAtWhichTheOtherRowsAreCounted) {
  folder.write("8k.wav", silent_wave(100, 8000));
  for (const char* row : {"8k.wav 100\n", "8k.wav 200\n"}) {
    Manifest manifest = read(fmt::format(".\n{0}{0}{0}{0}", row));
    EXPECT_EQ(manifest.audit(16000, {.full_limit = 2}).checked.size(), 2);
    EXPECT_THAT(lengths(manifest), ElementsAre(200, 200, 200, 200));
  }
}

TEST_F(ManifestTest, SampleWithWrongLengthsLeadsToAFullAudit) {
  folder.write("a.wav", silent_wave(100));
  Manifest manifest = read(".\na.wav 1\na.wav 1\na.wav 1\na.wav 1\n");
  EXPECT_THAT(logged_by([&] { manifest.audit(16000, {.full_limit = 2}); }),
              HasSubstr("all 4 files are audited"));
  EXPECT_THAT(lengths(manifest), ElementsAre(100, 100, 100, 100));
}

TEST_F(ManifestTest, LargeFileIsReadFromDiskAndNoticesAChange) {
  // Lines of every length put line ends, and the middle of a CRLF, at the ends of blocks.
  const auto text = [](int64_t index) { return std::string(index % 97, 'a' + index % 26); };
  constexpr int64_t kLines = 400'000;
  std::string content = "\uFEFF";
  for (int64_t index = 0; index < kLines; ++index) content += text(index) + "\r\n";
  const LineFile lines(folder.write("large", content), [](std::string_view, int64_t) {});
  ASSERT_EQ(lines.size(), kLines);
  for (int64_t index = 0; index < kLines; ++index) ASSERT_EQ(lines.line(index), text(index));
  std::fstream(lines.path()).seekp(5) << 'x';
  EXPECT_THAT(user_error([&] { lines.line(1); }), HasSubstr("has changed during the run"));
}

TEST_F(ManifestTest, LabelsAreALinePerRow) {
  for (const char* content : {"A |\n\nC |", "\uFEFFA | \r\n \r\nC |\r\n\r\n\r\n"}) {
    EXPECT_THAT(three_labels(content), ElementsAre("A |", "", "C |"));
  }
  EXPECT_THAT(logged_by([&] { EXPECT_THAT(three_labels("A\nB\n\n"), ElementsAre("A", "B", "")); }),
              HasSubstr("blank from line 3 on"));
}

TEST_F(ManifestTest, LabelCountMismatchNamesBothFiles) {
  EXPECT_THAT(user_error([&] { three_labels("A\nB\n"); }),
              AllOf(HasSubstr("3 utterances but 2 transcripts"), HasSubstr("train.tsv and"),
                    HasSubstr("train.ltr")));
  EXPECT_THAT(user_error([&] { three_labels("A\nB\nC\n\nD\n\n"); }),
              HasSubstr("3 utterances but 5 transcripts"));
}

TEST(BundledSample, IsConsistentAndHoldsSentencesOut) {
  const fs::path sample = testing::source_path("sample");
  const auto dictionary = text::Dictionary::read(sample / "dict.ltr.txt");
  std::vector<std::string> seen;
  for (const std::string subset : {"train", "valid", "test"}) {
    Manifest manifest = Manifest::read(sample / (subset + ".tsv"));
    EXPECT_EQ(logged_by([&] { manifest.audit(16000); }), "");
    const auto letters = read_labels(sample / (subset + ".ltr"), manifest);
    const auto words = read_labels(sample / (subset + ".wrd"), manifest);
    for (int64_t row = 0; row < manifest.size(); ++row) {
      EXPECT_EQ(text::join_symbols(dictionary, dictionary.encode(letters[row]), "letter"),
                words[row]);
      EXPECT_EQ(std::ranges::count(seen, words[row]), 0) << manifest.where(row);
    }
    seen.insert(seen.end(), words.begin(), words.end());
  }
}

TEST(BundledSample, IsUnderThreeMegabytes) {
  uintmax_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(testing::source_path("sample"))) {
    if (entry.is_regular_file()) bytes += entry.file_size();
  }
  EXPECT_LT(bytes, 3'000'000);
}

TEST(Transcripts, UnknownSymbolsAreCountedBeyondTheAuditedRows) {
  const testing::TempFolder folder;
  const Manifest manifest = Manifest::read(folder.write("a.tsv", ".\na.wav\t1\nb.wav\t1\n"));
  const Transcripts labels(folder.write("a.ltr", "A É |\na É |\n"), manifest,
                           text::Dictionary({"A", "É", "|"}));
  const std::string message = testing::user_error([&] { labels.audit(std::vector<int64_t>{0}); });
  EXPECT_THAT(message, ::testing::HasSubstr("16.67% of the symbols"));
  EXPECT_THAT(message, ::testing::HasSubstr("a.ltr:2"));
}

}  // namespace
}  // namespace fairtrain::data
