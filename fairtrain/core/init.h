#pragma once

#include <functional>

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

namespace fairtrain {

/// How a tensor is initialised when it is not loaded from a file.
struct Init {
  /// Fills `values`, which is fp32 and on the host, drawing only from `generator`.
  std::function<void(const at::Tensor& values, const at::Generator& generator)> fill;

  static Init constant(double value) {
    return {[=](const at::Tensor& values, const at::Generator&) { values.fill_(value); }};
  }
  static Init normal(double deviation) {
    return {[=](const at::Tensor& values, const at::Generator& generator) {
      values.normal_(0, deviation, generator);
    }};
  }
  static Init uniform(double low, double high) {
    return {[=](const at::Tensor& values, const at::Generator& generator) {
      values.uniform_(low, high, generator);
    }};
  }
};

}  // namespace fairtrain
