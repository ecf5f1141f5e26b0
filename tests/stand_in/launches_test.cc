// Ceilings on the kernels that one training pass launches.

#include <algorithm>

#include "tests/stand_in/tiny_models.h"

namespace fairtrain::stand_in {
namespace {

/// The launches of a pass with the benchmark's depth, front end and dropout, at a tiny width.
int64_t launches_of_a_pass(const TinyModel& model, int64_t layers) {
  const Overrides overrides = {
      kFp16,
      kTuned,
      kSeparate,
      model.layer_drop(0),
      model.encoder(fmt::format("encoder_layers={}", layers)),
      model.encoder("conv_feature_layers='[(16,10,5)] + [(16,3,2)] * 4 + [(16,2,2)] * 2'"),
      "model.activation_dropout=0.1",
      "optimization.max_update=1",
      "checkpoint.no_save=true"};
  const WatchedRun run =
      TinyRuns(/*hop=*/320)
          .train("run", model.overrides() + overrides, kDevice, Arithmetic::kSkipped);
  return std::ranges::count(run.launches_of(0), 2,
                            [](const Launch& launch) { return launch.stage.pass; });
}

// Lower a ceiling when a change saves launches. `make count-launches` shows where they are.
TEST(Launches, OfABasePassStayUnderTheirCeiling) {
  EXPECT_LE(launches_of_a_pass(kBaseCtc, 12), 457);
}

TEST(Launches, OfALargePassStayUnderTheirCeiling) {
  EXPECT_LE(launches_of_a_pass(kLargeCtc, 24), 749);
}

}  // namespace
}  // namespace fairtrain::stand_in
