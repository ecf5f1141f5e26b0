#include "fairtrain/train/work_timer.h"

#include <stdexcept>

#include <ATen/Context.h>
#include <ATen/ops/ones.h>
#include <gtest/gtest.h>

#include "fairtrain/train/statistics.h"

namespace fairtrain::train {
namespace {

class WorkTimerOn : public ::testing::TestWithParam<at::Device> {};

INSTANTIATE_TEST_SUITE_P(, WorkTimerOn,
                         ::testing::Values(at::Device(at::kCPU), at::Device(at::kCUDA, 0)),
                         [](const auto& test) { return c10::DeviceTypeName(test.param.type()); });

TEST_P(WorkTimerOn, AddsUpTheWorkThatEnded) {
  if (GetParam().is_cuda() && !at::hasCUDA()) GTEST_SKIP() << "no GPU";
  const at::Tensor matrix = at::ones({512, 512}, GetParam());
  const Stopwatch wall;
  WorkTimer timer(GetParam());
  EXPECT_THROW(timer.time([] { throw std::runtime_error("out of memory"); }), std::runtime_error);
  EXPECT_EQ(timer.seconds(), 0);

  timer.time([&] { matrix.mm(matrix); });
  const double once = timer.seconds();
  EXPECT_GT(once, 0);
  timer.time([&] { matrix.mm(matrix); });
  const double twice = timer.seconds();
  EXPECT_GT(twice, once);
  EXPECT_LT(twice, wall.seconds());
}

}  // namespace
}  // namespace fairtrain::train
