#include "fairtrain/models/av_hubert/masking.h"

#include <set>

#include <gmock/gmock.h>

namespace fairtrain::av_hubert {
namespace {

const data::SpanOptions kVideoSpans{.probability = 0.3, .length = 5, .min_spans = 2};
const data::SpanOptions kAudioSpans{.probability = 0.8, .length = 10, .min_spans = 2};

Choices draw(const std::vector<int64_t>& lengths, bool from_same_clip, uint64_t seed) {
  return Choices::draw_masks({true, from_same_clip, kVideoSpans, kAudioSpans}, Lengths::of(lengths),
                             lengths, 16, RandomKey(seed));
}

TEST(Masking, CoversThePublishedShares) {
  const std::vector<int64_t> lengths(8, 125);
  double video = 0, audio = 0, either = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const Choices choices = draw(lengths, true, seed);
    video += choices.video[0].size() / 125.0 / 200;
    audio += choices.audio[0].size() / 125.0 / 200;
    either += choices.masked_rows(lengths).size() / 1000.0 / 200;
  }
  // The shares are given in whole percent.
  EXPECT_NEAR(video, 0.23, 0.015);
  EXPECT_NEAR(audio, 0.48, 0.015);
  EXPECT_NEAR(either, 0.59, 0.015);
}

TEST(Masking, ARunShowsFramesOfItsOwnClipThatStartElsewhere) {
  constexpr int64_t kColumns = 40;
  std::set<int64_t> starts;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const Choices choices = draw({kColumns, 30}, true, seed);
    const std::set masked(choices.video[1].begin(), choices.video[1].end());
    const auto shown = [&](int64_t frame) {
      return choices.video_sources[kColumns + frame] - kColumns;
    };
    for (int64_t frame = 0; frame < kColumns; ++frame) {
      if (!masked.contains(frame)) {
        EXPECT_EQ(shown(frame), frame);
      } else if (masked.contains(frame - 1)) {
        EXPECT_EQ(shown(frame), std::min(shown(frame - 1) + 1, kColumns - 1));
      } else {
        int64_t end = frame;
        while (masked.contains(end)) ++end;
        EXPECT_TRUE(shown(frame) < 2 * frame - end || shown(frame) >= end);
        starts.insert(shown(frame));
      }
    }
  }
  EXPECT_EQ(starts.size(), kColumns) << "any frame may be the first, padding too";
}

TEST(Masking, EveryClipBorrowsFromTheOneAtTheSameDistance) {
  std::set<int64_t> shifts;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const Choices choices = draw({20, 20, 20}, false, seed);
    const int64_t shift = choices.video_sources[choices.video[0][0]] / 20;
    shifts.insert(shift);
    for (int64_t clip = 0; clip < 3; ++clip) {
      for (const int64_t frame : choices.video[clip])
        EXPECT_EQ(choices.video_sources[clip * 20 + frame], (clip + shift) % 3 * 20 + frame);
    }
  }
  EXPECT_THAT(shifts, ::testing::ElementsAre(1, 2));
}

TEST(Masking, AClipAloneGetsZeros) {
  const Choices choices = draw({20}, true, 1);
  EXPECT_EQ(std::ranges::count(choices.video_sources, Choices::kZeros),
            std::ssize(choices.video[0]));
  EXPECT_FALSE(choices.video[0].empty());
}

}  // namespace
}  // namespace fairtrain::av_hubert
