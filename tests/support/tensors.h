#pragma once

#include <vector>

#include <ATen/core/Tensor.h>
#include <gtest/gtest.h>

namespace fairtrain::testing {

/// The norm of the error over the norm of `expected`.
inline double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  EXPECT_EQ(actual.sizes(), expected.sizes());
  const at::Tensor exact = expected.detach().cpu().to(at::kDouble);
  return actual.detach().cpu().to(at::kDouble).sub(exact).norm().div(exact.norm()).item<double>();
}

inline double largest_difference(const at::Tensor& actual, const at::Tensor& expected) {
  EXPECT_EQ(actual.sizes(), expected.sizes());
  return actual.detach().cpu().sub(expected.detach().cpu()).abs().max().item<double>();
}

inline std::vector<int64_t> to_vector(const at::Tensor& values) {
  const at::Tensor flat = values.to(at::kLong).contiguous();
  return {flat.data_ptr<int64_t>(), flat.data_ptr<int64_t>() + flat.numel()};
}

}  // namespace fairtrain::testing
