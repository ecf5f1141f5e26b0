// A whole run of the toy family on the stand-in device.

#include <cmath>

#include "fairtrain/app/catalog.h"
#include "tests/stand_in/tiny_runs.h"
#include "tests/toy/family.h"

namespace fairtrain::stand_in {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;

TEST(ToyFamily, TrainsAsOnTheCpuWithCausalAndCrossFlashAttention) {
  Catalog catalog = app::builtin_catalog();
  toy::register_family(catalog);
  const TinyRuns runs;
  const auto train = [&](const std::string& name, at::Device device, const Overrides& more) {
    const Overrides base = {"model.dropout=0", "optimization.max_update=2",
                            "optimization.update_freq=3"};
    return watch_run({testing::source_path("tests/toy"), "toy", base + more}, device,
                     runs.folder() / name, Arithmetic::kComputed, catalog);
  };
  train("cpu", at::kCPU, {kUntuned, kSeparate});
  const WatchedRun run =
      train("device", kDevice, {kFp16, kTuned, kMerged, "common.fp16_init_scale=1"});
  runs.expect_same_results("device", "cpu", std::ldexp(20, -11));
  EXPECT_THAT(run.journal.launches, Contains(Field(&Launch::op, "_flash_attention_backward")));
  EXPECT_THAT(waits_in_update(run, 1), ElementsAre("a copy to the host"));
}

}  // namespace
}  // namespace fairtrain::stand_in
