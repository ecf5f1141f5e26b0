#include "fairtrain/core/pass.h"

#include <ATen/ops/ones.h>

#include "tests/support/files.h"

namespace fairtrain {
namespace {

using ::testing::ElementsAre;

TEST(Pass, JoinsAStreamThatHasChannels) {
  Batch wide{.ids = {0}}, narrow{.ids = {1, 2}};
  wide.streams["features"] = {at::ones({1, 4, 5}), {4}};
  narrow.streams["features"] = {at::ones({2, 3, 5}), {3, 2}};
  Pass pass = Pass::over(narrow);
  pass.parts.push_back({.batch = wide});

  const Padded joined = pass.joined("features");
  EXPECT_THAT(joined.values.sizes().vec(), ElementsAre(3, 4, 5));
  EXPECT_THAT(joined.lengths, ElementsAre(3, 2, 4));
  EXPECT_EQ(joined.values.sum().item<float>(), (2 * 3 + 4) * 5);
}

}  // namespace
}  // namespace fairtrain
