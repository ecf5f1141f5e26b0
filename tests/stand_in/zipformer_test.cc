// Whole runs of a Zipformer on the stand-in device.

#include <cmath>

#include "tests/stand_in/tiny_runs.h"

namespace fairtrain::stand_in {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;

class ZipformerModel : public ::testing::Test {
 protected:
  WatchedRun train(const std::string& name, at::Device device, const Overrides& more) const {
    const Overrides base = {
        "task.data=" + testing::fixture("fairseq/corpus").string(),
        "task.bpe_model=" + testing::fixture("zipformer/lang/bpe.model").string(),
        "optimization.max_update=2", "optimization.update_freq=3"};
    return watch_run({testing::source_path("tests/programs"), "zipformer", base + more}, device,
                     runs.folder() / name);
  }

  TinyRuns runs;
};

TEST_F(ZipformerModel, TrainsAsOnTheCpuWithNoUnplannedWait) {
  for (const std::string mode : {"all", "editors"}) {
    const Overrides base = {"model.regularisers=" + mode};
    train(mode + "-cpu", at::kCPU, base + Overrides{kUntuned});
    for (const bool half : {false, true}) {
      const std::string name = mode + (half ? "-fp16" : "-fp32");
      const WatchedRun run =
          train(name, kDevice, base + (half ? Overrides{kFp16, kTuned} : Overrides{kTuned}));
      runs.expect_same_results(name, mode + "-cpu", half ? std::ldexp(20, -11) : 1e-4);
      EXPECT_THAT(waits_in_update(run, 1), ElementsAre("a copy to the host"));
      for (const char* kernel : {"fairtrain::swoosh_backward", "fairtrain::lattice_paths"})
        EXPECT_THAT(run.journal.launches, Contains(Field(&Launch::op, kernel)));
    }
  }
}

TEST_F(ZipformerModel, RepeatsItsChoicesWhenResumedAndRecomputed) {
  const Overrides noisy = {kBf16, kTuned, "model.checkpoint_activations=true"};
  train("straight", kDevice, noisy);
  train("resumed", kDevice,
        noisy + Overrides{"optimization.max_update=1", "dataset.validate_after_updates=2"});
  train("resumed", kDevice, noisy);
  runs.expect_same_results("resumed", "straight", 0);
}

}  // namespace
}  // namespace fairtrain::stand_in
