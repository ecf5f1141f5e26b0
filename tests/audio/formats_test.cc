// The formats that libsndfile does not read for us, on files that FFmpeg wrote.

#include <cmath>
#include <map>
#include <numbers>
#include <sstream>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/excerpt.h"
#include "fairtrain/audio/stream.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/random.h"
#include "tests/support/files.h"

namespace fairtrain::audio {
namespace {

using ::testing::HasSubstr;
using testing::TempFolder;
using testing::user_error;

std::filesystem::path recording(const std::string& name) {
  return testing::fixture("audio/" + name);
}

/// Each recording's length, as the ffmpeg program decodes it.
std::map<std::string, int64_t> recorded_lengths() {
  std::map<std::string, int64_t> lengths;
  std::istringstream lines(read_file(recording("lengths.txt")));
  for (std::string name; lines >> name;) lines >> lengths[name];
  return lengths;
}

/// The RMS difference from the tone that every recording holds, for samples from `first` on.
double distance_from_chirp(std::span<const float> samples, int64_t first, int64_t rate) {
  double squares = 0;
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    const double t = 1.0 * (first + i) / rate;
    squares += std::pow(samples[i] - 0.5 * std::sin(2 * std::numbers::pi * t * (200 + 100 * t)), 2);
  }
  return std::sqrt(squares / samples.size());
}

/// The tone's own RMS is 0.35, and a shift of half a period gives twice that.
constexpr double kCodecError = 0.05;

TEST(Mp3, VariableRateWithoutXingFrameIsReadToItsEnd) {
  for (const std::string name : {"no-xing.mp3", "xing.mp3"}) {
    const Header header = probe(recording(name));
    EXPECT_EQ(header.samples, recorded_lengths().at(name));
    EXPECT_EQ(load(recording(name), header.sample_rate).size(), header.samples);
  }
}

TEST(Mp3, JoinedFilesAreReadPastTheFirstOnesStatedEnd) {
  const TempFolder folder;
  const std::string one = read_file(recording("xing.mp3")), two = one + one;
  const auto joined = folder.write("joined.mp3", two);
  EXPECT_NEAR(probe(joined).samples, 2 * 64000, 3000);  // The second keeps its encoder's padding.
  EXPECT_EQ(load(joined, 16000).size(), probe(joined).samples);
  const std::string mixed = one + read_file(recording("no-xing.mp3"));
  EXPECT_THAT(user_error([&] { load(folder.write("mixed.mp3", mixed), 16000); }),
              HasSubstr("changes its sample rate"));
}

TEST(Mp3, PaddingAroundTheFramesMakesNoDifference) {
  const TempFolder folder;
  const std::string padding(3000, '\0'), frames = read_file(recording("xing.mp3")).substr(45);
  const std::string padded = padding + frames + padding;
  EXPECT_EQ(load(folder.write("padded.mp3", padded), 16000), load(recording("xing.mp3"), 16000));
}

class Ffmpeg : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      probe(recording("aac.m4a"));
    } catch (const UserError& error) {
      if (std::string_view(error.what()).find("built without") != std::string_view::npos) {
        GTEST_SKIP() << "this build has no FFmpeg";
      }
    }
  }
};

TEST_F(Ffmpeg, EveryFormatGivesTheToneAtFfmpegsLength) {
  ASSERT_EQ(recorded_lengths().size(), 10);
  for (const auto& [name, length] : recorded_lengths()) {
    SCOPED_TRACE(name);
    const Header header = probe(recording(name));
    const int64_t rate = header.sample_rate;
    const std::vector<float> samples = load(recording(name), rate);
    EXPECT_EQ(samples.size(), header.samples);
    // Later versions of FFmpeg trim more of the padding in AAC's last frame.
    EXPECT_NEAR(header.samples, length, 1024);
    EXPECT_EQ(Stream(recording(name), rate).read(0, header.samples), samples);
    // These two have no place to state the encoder's delay.
    const int64_t delay = name == "adts.aac" ? 1024 : name == "no-xing.mp3" ? 1105 : 0;
    EXPECT_LT(distance_from_chirp(std::span(samples).subspan(rate + delay, 2 * rate), rate, rate),
              kCodecError);
  }
}

TEST_F(Ffmpeg, AnExcerptIsThatPartOfTheWhole) {
  for (const auto& [name, length] : recorded_lengths()) {
    const int64_t rate = probe(recording(name)).sample_rate;
    const std::vector<float> whole = load(recording(name), rate);
    const int64_t slack = name.ends_with(".webm") || name.ends_with(".mkv") ? rate / 1000 : 0;
    for (const int64_t first : {rate / 2 + 1, 3 * rate + 7}) {
      const std::vector<float> part = load_excerpt(recording(name), first, rate / 2);
      double least = INFINITY;
      for (int64_t start = first - slack; start <= first + slack; ++start) {
        double squares = 0;
        for (size_t i = 0; i < part.size(); ++i) squares += std::pow(part[i] - whole[start + i], 2);
        least = std::min(least, std::sqrt(squares / part.size()));
      }
      // AAC fills quiet bands with fresh noise. A shift of one sample would give 0.01 or more.
      EXPECT_LT(least, 0.002) << name << " from " << first;
    }
  }
}

TEST_F(Ffmpeg, APauseInTheTimestampsBecomesSilence) {
  const std::vector<float> samples = load(recording("odd-paused.mkv"), 16000);
  EXPECT_NEAR(samples.size(), 64000, 2048);  // AAC's delay and padding are a frame each.
  EXPECT_EQ(samples[24000], 0);
}

TEST_F(Ffmpeg, SaysWhyAFileIsUnusable) {
  const TempFolder folder;
  EXPECT_THAT(user_error([] { probe(recording("odd-mute.mp4")); }), HasSubstr("no sound track"));
  for (const char* name : {"aac.m4a", "faststart.m4a", "opus.webm", "video.mkv", "xing.mp3"}) {
    const std::string content = read_file(recording(name));
    const auto cut = folder.write(name, content.substr(0, content.size() * 3 / 4));
    EXPECT_THAT(user_error([&] { probe(cut); }), HasSubstr("cut short")) << name;
    EXPECT_THAT(user_error([&] { load(cut, 16000); }), HasSubstr("cut short")) << name;
  }
}

TEST_F(Ffmpeg, NeverFollowsAFileToAnother) {
  const TempFolder folder;
  const std::string other = folder.write("other.aac", read_file(recording("adts.aac")));
  for (const std::string& list :
       {std::string("ffconcat version 1.0\nfile other.aac\n"),
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n" + other + "\n#EXT-X-ENDLIST\n"}) {
    for (const char* name : {"list.m4a", "list.m3u8"}) {
      EXPECT_THAT(user_error([&] { load(folder.write(name, list), 16000); }),
                  HasSubstr("not readable as audio"));
    }
  }
}

TEST_F(Ffmpeg, DamagedFilesLoadOrAreRefusedAndNoDecoderPrints) {
  const TempFolder folder;
  Random random(RandomKey(1));
  int refused = 0;
  ::testing::internal::CaptureStderr();
  for (const auto& [name, length] : recorded_lengths()) {
    for (int round = 0; round < 8; ++round) {
      std::string content = read_file(recording(name));
      for (int i = 0; i < 20; ++i) {
        content[random.below(std::ssize(content))] = static_cast<char>(random.bits());
      }
      try {
        const auto file = folder.write(name, content);
        const Header header = probe(file);
        EXPECT_EQ(load(file, header.sample_rate).size(), header.samples) << name << round;
      } catch (const UserError&) {
        ++refused;
      }
    }
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace fairtrain::audio
