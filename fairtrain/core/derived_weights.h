#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <ATen/core/Tensor.h>

namespace fairtrain {

/// Tensors that follow from the weights alone, such as a normalised or rearranged weight. Within an
/// update each is computed once for all passes, and its gradient goes back to the weights once.
/// Copies of this object share what it keeps.
class DerivedWeights {
 public:
  using Make = std::function<at::Tensor()>;

  /// Keeps nothing, so every use computes its tensor again.
  DerivedWeights() = default;
  /// Keeps tensors until it is destroyed. The weights must not change in that time.
  static DerivedWeights for_one_update();

  /// The result of `make`, a differentiable function of `weight` and perhaps of other weights. One
  /// tensor is kept for each `weight`.
  at::Tensor get(const at::Tensor& weight, const Make& make) const;
  /// The result of `make`, with no gradient. It is computed again if `variant` differs from that of
  /// the last call for this `weight`.
  at::Tensor get_constant(const at::Tensor& weight, const std::vector<int64_t>& variant,
                          const Make& make) const;

  /// Call before the update's last forward pass. Until then, gradients collect in the derived
  /// tensors and do not reach the weights.
  void begin_last_pass() const;
  /// The last pass's `loss`, with a backward pass that also takes the collected gradients to the
  /// weights. That keeps each weight's gradient ready exactly once, as c10d::Reducer expects.
  at::Tensor with_collected_gradients(const at::Tensor& loss) const;

 private:
  struct Kept;
  std::shared_ptr<Kept> kept_;
};

}  // namespace fairtrain
