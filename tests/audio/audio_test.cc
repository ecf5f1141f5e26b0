#include "fairtrain/audio/audio.h"

#include <cmath>
#include <future>
#include <numbers>
#include <numeric>

#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "tests/audio/wave.h"
#include "tests/support/files.h"

namespace fairtrain::audio {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::FloatEq;
using ::testing::HasSubstr;
using testing::silent_wave;
using testing::TempFolder;
using testing::user_error;
using testing::wave;

constexpr int64_t kRate = 16000;

/// One second of a sine wave.
std::vector<float> tone(double hertz, int64_t sample_rate) {
  std::vector<float> samples(sample_rate);
  for (int64_t i = 0; i < sample_rate; ++i) {
    samples[i] = 0.5 * std::sin(2 * std::numbers::pi * hertz * i / sample_rate);
  }
  return samples;
}

/// Leaves out the ends, where a resampler rings.
float largest_inner_difference(const std::vector<float>& a, const std::vector<float>& b) {
  float largest = 0;
  for (size_t i = 1000; i + 1000 < a.size(); ++i) {
    largest = std::max(largest, std::abs(a[i] - b.at(i)));
  }
  return largest;
}

void expect_refused(const fs::path& file, const std::string& reason) {
  const auto says_why = AllOf(HasSubstr(reason), HasSubstr(file.string()));
  EXPECT_THAT(user_error([&] { probe(file); }), says_why);
  EXPECT_THAT(user_error([&] { load(file, kRate); }), says_why);
}

TEST(Audio, ScalesBy32768AndAveragesChannels) {
  const TempFolder folder;
  EXPECT_THAT(load(folder.write("mono.wav", wave({-32768, 1, 16384})), kRate),
              ElementsAre(-1, 0x1p-15, 0.5));
  const fs::path stereo = folder.write("stereo.wav", wave({0, 16384, 8192, -8192}, kRate, 2));
  EXPECT_THAT(probe(stereo), FieldsAre(2, kRate, 2));
  EXPECT_THAT(load(stereo, kRate), ElementsAre(0.25, 0));
}

TEST(Audio, HeaderlessPcmIsScaledBy32767) {
  const TempFolder folder;
  // It begins like an MP3 frame, and has an odd byte at its end.
  const fs::path file = folder.write("bare.pcm", std::string("\xFF\xFF\xFF\x7F\x01\x80\x00", 7));
  EXPECT_THAT(probe(file), FieldsAre(3, kRate, 1));
  EXPECT_THAT(load(file, kRate), ElementsAre(FloatEq(-1.0F / 32767), 1, -1));
  EXPECT_THAT(load(folder.write("misnamed.pcm", wave({16384})), kRate), ElementsAre(0.5));
  expect_refused(folder.write("empty.pcm", ""), "empty");
}

TEST(Audio, ResamplingKeepsSpeechFrequenciesAndRemovesAliases) {
  const TempFolder folder;
  const auto resampled = [&](double hertz, int64_t rate) {
    return load(folder.write("tone.wav", wave(tone(hertz, rate), rate)), kRate);
  };
  // soxr's high quality is 20 bits in the stop band and 0.01 dB, 6e-4 here, in the pass band.
  EXPECT_LT(largest_inner_difference(tone(440, kRate), resampled(440, 8000)), 6e-4);
  EXPECT_LT(largest_inner_difference(tone(440, kRate), resampled(440, 44100)), 6e-4);
  EXPECT_LT(largest_inner_difference(tone(0, kRate), resampled(10000, 44100)), 1e-5);
}

TEST(Audio, LengthIsKnownFromTheHeader) {
  const TempFolder folder;
  for (const int rate : {8000, 11025, 16000, 44100, 48000}) {
    for (const int samples : {1, 2, 1001, 20'003}) {
      const fs::path file = folder.write("clip.wav", silent_wave(samples, rate));
      const int64_t length = resampled_length(probe(file), kRate);
      EXPECT_EQ(load(file, kRate).size(), length);
      EXPECT_NEAR(length, 1.0 * samples * kRate / rate, 1);
    }
  }
}

TEST(Audio, SaysWhyAFileIsUnusable) {
  const TempFolder folder;
  expect_refused(folder.path() / "absent.wav", "No such file");
  expect_refused(folder.path(), "a folder");
  expect_refused(folder.write("empty.wav", ""), "is empty");
  expect_refused(folder.write("text.wav", "these are words, not samples"), "not readable as audio");
  expect_refused(folder.write("header.wav", silent_wave(0)), "no samples");
  const fs::path broken = folder.write("nan.wav", wave<float>({0, NAN}));
  EXPECT_THAT(user_error([&] { load(broken, kRate); }), HasSubstr("not a number"));
}

TEST(Audio, NoticesAMissingEnd) {
  const TempFolder folder;
  const auto cut = [&](const std::string& content) {
    return folder.write("cut", content.substr(0, content.size() - 200));
  };
  expect_refused(cut(silent_wave(1000)), "cut short or damaged: it has 900 of 1000 samples");
  expect_refused(cut(read_file(testing::fixture("fairseq/corpus/audio/valid_00.flac"))),
                 "of 11441 samples");
  std::string sphere =
      "NIST_1A\n   1024\nchannel_count -i 1\nsample_rate -i 16000\nsample_count -i 1000\n"
      "sample_n_bytes -i 2\nsample_byte_format -s2 01\nend_head\n";
  sphere.resize(1024 + 2000, ' ');
  EXPECT_EQ(probe(folder.write("whole.sph", sphere)).samples, 1000);
  expect_refused(cut(sphere), "900 of 1000 samples");
}

TEST(Audio, ThreadsGetTheirOwnSamplesAndReasons) {
  const TempFolder folder;
  const fs::path good = folder.write("good.wav", wave(tone(440, 8000), 8000));
  const std::vector<fs::path> bad = {folder.write("text.wav", "these are words, not samples"),
                                     folder.write("no-data.wav", silent_wave(0).substr(0, 36))};
  const auto outcome = [&](int i) {
    return std::pair(load(good, kRate), user_error([&] { probe(bad[i % 2]); }));
  };
  const std::vector alone = {outcome(0), outcome(1)};
  std::vector<std::future<void>> threads(4);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (int i = 0; i < 50; ++i) EXPECT_TRUE(outcome(i) == alone[i % 2]);
    });
  }
  for (auto& thread : threads) thread.get();
}

TEST(Audio, NormalizeUsesTheBiasedVarianceAndEpsilon) {
  std::vector<float> samples = {0.5 - 0x1p-8, 0.5 + 0x1p-8};
  normalize(samples);
  const float expected = 0x1p-8 / std::sqrt(0x1p-16 + 1e-5);
  EXPECT_THAT(samples, ElementsAre(FloatEq(-expected), FloatEq(expected)));
  samples = {3, 3};
  normalize(samples);
  EXPECT_THAT(samples, ElementsAre(0, 0));
}

class RealFormats : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(folder)) GTEST_SKIP() << "no real speech at " << folder;
  }

  const fs::path folder = testing::speech_folder() / "formats";
};

double cosine_similarity(const std::vector<float>& a, const std::vector<float>& b) {
  const auto dot = [size = std::min(a.size(), b.size())](const auto& x, const auto& y) {
    return std::inner_product(x.begin(), x.begin() + size, y.begin(), 0.0);
  };
  return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
}

TEST_F(RealFormats, EveryGoodFileGivesTheUtterance) {
  const auto expected = nlohmann::json::parse(read_file(folder / "expected.json"));
  const std::vector<float> reference = load(folder / "good/16k-s16.wav", kRate);
  int loaded = 0;
  for (const auto& entry : expected["files"]) {
    if (entry["expect"] != "load") continue;
    const fs::path file = folder / entry["file"].get<std::string>();
    SCOPED_TRACE(file);
    const Header header = probe(file);
    const std::vector<float> samples = load(file, kRate);
    EXPECT_EQ(header.sample_rate, entry["sample_rate"].get<int>());
    EXPECT_EQ(header.channels, entry["channels"].get<int>());
    EXPECT_EQ(samples.size(), resampled_length(header, kRate));
    EXPECT_NEAR(1.0 * samples.size() / kRate, entry["duration_s"], entry["tolerance_s"]);
    EXPECT_TRUE(!entry["same_samples_as_reference"] || samples == reference);
    // Lossy codecs and 8 kHz lose a little. A delay or the wrong channel would lose nearly all.
    EXPECT_GT(cosine_similarity(samples, reference), 0.9);
    ++loaded;
  }
  EXPECT_GT(loaded, 0);
}

TEST_F(RealFormats, EveryBrokenFileIsNamedWithItsReason) {
  expect_refused(folder / "bad/empty.wav", "is empty");
  expect_refused(folder / "bad/truncated.flac", "of 32640 samples");
  expect_refused(folder / "bad/header-only.wav", "cut short");
  expect_refused(folder / "bad/text.wav", "not readable as audio");
  expect_refused(folder / "bad/all-zero-bytes.wav", "not readable as audio");
}

TEST_F(RealFormats, CompressedFilesWithAMissingEndAreRefused) {
  const TempFolder scratch;
  for (const char* name : {"44k1-stereo.mp3", "44k1-vorbis.ogg", "48k.opus"}) {
    const std::string content = read_file(folder / "good" / name);
    expect_refused(scratch.write(name, content.substr(0, content.size() * 2 / 3)), "cut short");
  }
}

}  // namespace
}  // namespace fairtrain::audio
