#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <ATen/core/Tensor.h>
#include <torch/csrc/autograd/custom_function.h>

#include "fairtrain/kernels/call.h"
#include "fairtrain/kernels/dropout.h"
#include "fairtrain/kernels/layer_norm.h"
#include "fairtrain/ops/affine.h"
#include "fairtrain/ops/dropout.h"

/// What the *_fused.cc files share. Each of those joins one op's kernels to autograd.
namespace fairtrain::ops::fused {

using kernels::Call;
using kernels::with_element_type;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// `x`, copied if it is not contiguous and aligned as kernels need. Only a view that autograd or a
/// caller made needs the copy.
at::Tensor aligned(const at::Tensor& x);

/// An argument of an autograd function that may be absent. Such functions accept no undefined
/// tensor.
inline std::optional<at::Tensor> if_defined(const at::Tensor& x) {
  return x.defined() ? std::optional(x) : std::nullopt;
}

inline int width_of(const at::Tensor& x) { return static_cast<int>(x.size(-1)); }

inline at::Tensor new_floats(const at::Tensor& beside, at::IntArrayRef shape) {
  return beside.new_empty(shape, at::kFloat);
}

template <class T>
kernels::Norm<T> norm_of(Call& call, const at::Tensor& gain, const at::Tensor& shift) {
  return {call.packs<T>(gain), call.packs<T>(shift), width_of(gain),
          static_cast<float>(kNormEpsilon)};
}

/// `pairs` is fp32 [rows, 2], or undefined.
inline kernels::Moments* moments_in(Call& call, const at::Tensor& pairs) {
  return reinterpret_cast<kernels::Moments*>(call.packs<float>(pairs));
}

/// A dropout probability as kernels::Mask::threshold, in 65536ths.
uint32_t drop_threshold(double probability);

/// A Dropout as the kernels take it, and as a backward pass finds it again.
struct DropoutMask {
  at::Tensor row_seeds;  ///< Undefined if nothing is dropped.
  uint64_t salt = 0;
  uint32_t threshold = 0;

  /// The mask of `dropout` for the rows of `x`.
  static DropoutMask of(const Dropout& dropout, const at::Tensor& x);
  static DropoutMask saved_in(AutogradContext* context);
  void save_in(AutogradContext* context) const;

  kernels::Mask in(Call& call) const {
    return {call.elements<int64_t>(row_seeds), salt, threshold};
  }
};

/// Where a backward pass adds a weight's gradient. If the weight already has a gradient, that is
/// the place, and autograd is handed nothing, which saves it a kernel. Its hooks fire all the same.
class GradientSink {
 public:
  /// `weight` may be undefined.
  explicit GradientSink(const at::Tensor& weight);

  /// The tensor to add the gradient to. Undefined if the weight takes no gradient.
  const at::Tensor& total() const { return total_; }
  /// What backward() returns for the weight.
  const at::Tensor& for_autograd() const { return for_autograd_; }

 private:
  at::Tensor total_;
  at::Tensor for_autograd_;
};

/// Room for the sums of `vectors` gradients over each band of the rows of `x`.
at::Tensor new_partials(const at::Tensor& x, int64_t vectors, int band_rows = kernels::kBlockRows);

/// Adds the sums over all bands of `partials` to `totals`, of which any may be undefined.
void add_column_sums(const at::Tensor& partials, const std::array<at::Tensor, 3>& totals);

}  // namespace fairtrain::ops::fused
