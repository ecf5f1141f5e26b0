#pragma once

#include <algorithm>
#include <vector>

#include <ATen/core/Tensor.h>

namespace fairtrain {

/// An uninitialised host tensor that can be copied to `destination` asynchronously.
at::Tensor staging_tensor(at::IntArrayRef shape, at::ScalarType dtype, at::Device destination);

/// Copies numbers to `device` without stalling it.
template <class T>
at::Tensor upload(const std::vector<T>& values, at::Device device) {
  const at::ScalarType dtype = c10::CppTypeToScalarType<T>::value;
  const at::Tensor host = staging_tensor({std::ssize(values)}, dtype, device);
  std::copy(values.begin(), values.end(), host.data_ptr<T>());
  return host.to(device, dtype, /*non_blocking=*/true);
}

}  // namespace fairtrain
