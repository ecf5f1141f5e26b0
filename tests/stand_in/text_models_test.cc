// Whole runs of the text models on the stand-in device.

#include <algorithm>
#include <cmath>

#include "tests/stand_in/tiny_runs.h"

namespace fairtrain::stand_in {
namespace {

using ::testing::ElementsAre;

class TextModels : public ::testing::TestWithParam<std::string> {
 protected:
  WatchedRun train(const std::string& name, at::Device device, const Overrides& more) const {
    const Overrides base = {"corpus=" + testing::fixture("text/corpus").string(),
                            "optimization.max_update=2", "optimization.update_freq=3",
                            "common.fp16_init_scale=1"};
    return watch_run({testing::source_path("tests/programs/text_recipes"), GetParam(), base + more},
                     device, runs.folder() / name);
  }

  TinyRuns runs;
};

TEST_P(TextModels, TrainAsOnTheCpuWithNoUnplannedWait) {
  Overrides plain = {"model.dropout=0", "model.attention_dropout=0", "model.activation_dropout=0"};
  if (GetParam() == "classifier") plain.emplace_back("model.pooler_dropout=0");
  train("cpu", at::kCPU, plain + Overrides{kUntuned, kSeparate});
  for (const bool half : {false, true}) {
    const std::string name = half ? "fp16" : "fp32";
    const WatchedRun run =
        train(name, kDevice,
              plain + (half ? Overrides{kFp16, kTuned, kMerged} : Overrides{kUntuned, kSeparate}));
    runs.expect_same_results(name, "cpu", half ? std::ldexp(20, -11) : 1e-4);
    EXPECT_THAT(waits_in_update(run, 1), ElementsAre("a copy to the host"));
    EXPECT_EQ(
        std::ranges::count(run.journal.launches, "_flash_attention_backward", &Launch::op) > 0,
        half);
  }
}

TEST_P(TextModels, RepeatTheirDropoutWhenResumedAndRecomputed) {
  const Overrides noisy = {kBf16, kTuned, kMerged, "model.checkpoint_activations=true"};
  train("straight", kDevice, noisy);
  train("resumed", kDevice,
        noisy + Overrides{"optimization.max_update=1", "dataset.validate_after_updates=2"});
  train("resumed", kDevice, noisy);
  runs.expect_same_results("resumed", "straight", 0);
}

INSTANTIATE_TEST_SUITE_P(StandIn, TextModels,
                         ::testing::Values("transformer", "bart", "roberta", "classifier"));

}  // namespace
}  // namespace fairtrain::stand_in
