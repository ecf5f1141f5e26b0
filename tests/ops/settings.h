#pragma once

#include <functional>

#include <ATen/Context.h>
#include <ATen/ops/randn.h>

#include "fairtrain/core/runtime.h"
#include "tests/support/tensors.h"

namespace fairtrain::ops {

using Tensors = std::vector<at::Tensor>;
using Op = std::function<at::Tensor(const Tensors&)>;
using testing::relative_error;

struct Setting {
  at::DeviceType device;
  at::ScalarType dtype;
  /// Some tens of roundings, of 24, 11 or 8 bits.
  double tolerance;
};

inline std::string name_of(const ::testing::TestParamInfo<Setting>& info) {
  return c10::DeviceTypeName(info.param.device) + c10::toString(info.param.dtype);
}

/// Runs on each device, in each precision.
class Ops : public ::testing::TestWithParam<Setting> {
 protected:
  void SetUp() override {
    if (GetParam().device == at::kCUDA && !at::hasCUDA()) GTEST_SKIP() << "no GPU";
    configure_libtorch();
    seed_device(at::kCPU, RandomKey(1));
  }

  /// Compares the outputs with and without autograd, and the gradient of every input. A second
  /// backward pass must add to those gradients.
  static void expect_same(const Op& op, const Op& plain,
                          const std::vector<at::IntArrayRef>& shapes) {
    Tensors ours, exact;
    for (const at::IntArrayRef shape : shapes) {
      const at::Tensor values = at::randn(shape).to(GetParam().dtype);
      exact.push_back(values.to(at::kDouble).requires_grad_());
      ours.push_back(values.to(GetParam().device).requires_grad_());
    }
    const at::Tensor output = op(ours), expected = plain(exact);
    EXPECT_LT(relative_error(output, expected), GetParam().tolerance);
    const at::Tensor direction = at::randn(expected.sizes()).to(GetParam().dtype);
    output.backward(direction.to(output.options()));
    expected.backward(direction.to(at::kDouble));
    for (size_t i = 0; i < shapes.size(); ++i) {
      EXPECT_LT(relative_error(ours[i].grad(), exact[i].grad()), GetParam().tolerance) << i;
    }
    op(ours).backward(direction.to(output.options()));
    for (size_t i = 0; i < shapes.size(); ++i) {
      EXPECT_LT(relative_error(ours[i].grad(), exact[i].grad().mul(2)), GetParam().tolerance) << i;
    }

    Tensors frozen;
    for (const at::Tensor& input : ours) frozen.push_back(input.detach().clone());
    EXPECT_LT(relative_error(op(frozen), expected), GetParam().tolerance);
  }
};

}  // namespace fairtrain::ops
