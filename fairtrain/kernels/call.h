#pragma once

#include <cstdint>
#include <vector>

#include <ATen/core/Tensor.h>
#include <ATen/record_function.h>

#include "fairtrain/kernels/launch.h"

namespace fairtrain::kernels {

/// Whether a kernel can read `x` a pack at a time.
inline bool is_aligned(const at::Tensor& x) {
  return x.is_contiguous() && reinterpret_cast<uintptr_t>(x.const_data_ptr()) % 16 == 0;
}

/// One launch of a kernel on tensors. It checks each tensor that it gives a pointer to, since a
/// kernel cannot, and shows the launch in a profile.
class Call {
 public:
  /// `name` is a literal, such as "fairtrain::bias_gelu".
  explicit Call(const char* name) : name_(name) {}

  /// The data pointer of `x`, for a kernel that reads one element at a time. Null for an undefined
  /// tensor.
  template <class T>
  T* elements(const at::Tensor& x) {
    if (!x.defined()) return nullptr;
    FT_CHECK(x.is_contiguous(), "{} was given a tensor that is not contiguous", name_);
    FT_CHECK(tensors_.empty() || x.device() == device(), "{} was given tensors on {} and on {}",
             name_, device().str(), x.device().str());
    tensors_.emplace_back(x);
    return x.data_ptr<T>();
  }

  /// The data pointer of `x`, for a kernel that reads kPack elements at a time. Null for an
  /// undefined tensor.
  template <class T>
  T* packs(const at::Tensor& x) {
    FT_CHECK(!x.defined() || is_aligned(x), "{} was given a tensor that is not aligned", name_);
    return elements<T>(x);
  }

  /// Launches `kernel`, whose pointers all came from this object, on their device.
  template <class Kernel>
  void run(const Kernel& kernel) {
    RECORD_FUNCTION(name_, c10::ArrayRef<const c10::IValue>(tensors_.data(), tensors_.size()));
    launch(kernel, device());
  }

 private:
  c10::Device device() const { return tensors_.front().toTensor().device(); }

  const char* name_;
  std::vector<c10::IValue> tensors_;
};

}  // namespace fairtrain::kernels
