// Whole runs of the models of video clips on the stand-in device.

#include <cmath>

#include "tests/stand_in/corpus.h"
#include "tests/stand_in/tiny_models.h"

namespace fairtrain::stand_in {
namespace {

using ::testing::ElementsAre;

class ClipModels : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    write_clips(clips, "train", {20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9});
    write_clips(clips, "valid", {15, 11});
  }

  WatchedRun train(const std::string& name, at::Device device, const Overrides& more) const {
    const Overrides base = {"corpus=" + clips.path().string(),
                            "optimization.max_update=2",
                            "optimization.update_freq=3",
                            "common.fp16_init_scale=1",
                            "dataset.batch_size=2",
                            "task.image_crop_size=20"};
    return watch_run({testing::source_path("tests/programs/clip_recipes"), GetParam(), base + more},
                     device, runs.folder() / name);
  }

  testing::TempFolder clips;
  TinyRuns runs;
};

TEST_P(ClipModels, TrainAsOnTheCpuWithNoUnplannedWait) {
  train("cpu", at::kCPU, {"chance=0", kUntuned, kSeparate});
  for (const bool half : {false, true}) {
    const std::string name = half ? "fp16" : "fp32";
    const WatchedRun run = train(name, kDevice,
                                 half ? Overrides{"chance=0", kFp16, kTuned, kMerged}
                                      : Overrides{"chance=0", kTuned, kSeparate});
    // Rounding to 16 bits moves a ResNet's inputs across the kinks of its activations and of its
    // pooling, where the gradient jumps. The loss does not.
    runs.expect_same_results(name, "cpu", half ? std::ldexp(20, -11) : 1e-4, half ? "loss" : "");
    EXPECT_THAT(waits_in_update(run, 1), ElementsAre("a copy to the host"));
  }
}

TEST_P(ClipModels, RepeatTheirChoicesWhenResumedAndRecomputed) {
  const Overrides noisy = {kBf16, kTuned, kMerged, "model.checkpoint_activations=true"};
  train("straight", kDevice, noisy);
  train("resumed", kDevice,
        noisy + Overrides{"optimization.max_update=1", "dataset.validate_after_updates=2"});
  train("resumed", kDevice, noisy);
  runs.expect_same_results("resumed", "straight", 0);
}

INSTANTIATE_TEST_SUITE_P(StandIn, ClipModels, ::testing::ValuesIn(kClipModels));

}  // namespace
}  // namespace fairtrain::stand_in
