#include "fairtrain/sweep/gpu_slots.h"

#include <gtest/gtest.h>

namespace fairtrain::sweep {
namespace {

using Places = GpuSlots::Places;

TEST(GpuSlots, JobsShareNoGpuAndWaitForEnough) {
  GpuSlots slots(5, nullptr);
  EXPECT_EQ(slots.take({.gpus = 2}), (Places{0, 1}));
  EXPECT_EQ(slots.take({.gpus = 2}), (Places{2, 3}));
  EXPECT_EQ(slots.take({.gpus = 2}), std::nullopt);
  slots.release({0, 1});
  EXPECT_EQ(slots.take({.gpus = 3}), (Places{0, 1, 4}));
}

TEST(GpuSlots, AJobKeepsOffTheGpusBeforeItsFirst) {
  GpuSlots slots(3, nullptr);
  EXPECT_EQ(slots.take({.gpus = 1, .first = 2}), (Places{2}));
  EXPECT_EQ(slots.take({.gpus = 1, .first = 2}), std::nullopt);
}

TEST(GpuSlots, AJobOnTheCpuRunsAlone) {
  GpuSlots slots(2, nullptr);
  EXPECT_EQ(slots.take({}), Places{});
  EXPECT_EQ(slots.take({}), std::nullopt);
  EXPECT_EQ(slots.take({.gpus = 1}), std::nullopt);
  slots.release({});
  EXPECT_EQ(slots.take({.gpus = 1}), (Places{0}));
  EXPECT_EQ(slots.take({}), std::nullopt);
}

TEST(GpuSlots, PlacesCountAmongTheVisibleGpus) {
  EXPECT_EQ(GpuSlots(3, "7, 4,GPU-8932f937").visible_devices({1, 2}), "4,GPU-8932f937");
  EXPECT_EQ(GpuSlots(3, nullptr).visible_devices({0, 2}), "0,2");
}

}  // namespace
}  // namespace fairtrain::sweep
