#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

namespace fairtrain {

/// An operation that has an optimised ("tuned") implementation beside its reference in LibTorch.
/// The comments list OpUse::sizes.
enum class TunedOp {
  kFirstConvolution,    ///< channels, kernel, stride, samples per frame
  kStridedConvolution,  ///< input channels, output channels, kernel, stride
  kNormGelu,            ///< channels
  kLinear,              ///< inputs, outputs
  kBiasGelu,            ///< width
  kResidualNorm,        ///< width
  kAttention,           ///< heads, head width
  kCtc,                 ///< symbols
  kAdam,                ///< none
  kSwoosh,              ///< width
  kLattice,             ///< none
};

inline constexpr std::array kTunedOps = {TunedOp::kFirstConvolution,
                                         TunedOp::kStridedConvolution,
                                         TunedOp::kNormGelu,
                                         TunedOp::kLinear,
                                         TunedOp::kBiasGelu,
                                         TunedOp::kResidualNorm,
                                         TunedOp::kAttention,
                                         TunedOp::kCtc,
                                         TunedOp::kAdam,
                                         TunedOp::kSwoosh,
                                         TunedOp::kLattice};

/// The op's name in the log, such as "bias_gelu".
std::string_view name_of(TunedOp op);

/// The ops whose tuned form runs. All others run their reference.
class Kernels {
 public:
  /// LibTorch's kernels alone.
  static Kernels reference() { return {}; }
  /// Every tuned op, wherever it can serve the sizes.
  static Kernels fused() { return Kernels(Set().set()); }

  Kernels() = default;

  bool has(TunedOp op) const { return tuned_.test(static_cast<size_t>(op)); }
  Kernels with(TunedOp op) const { return Kernels(Set(tuned_).set(static_cast<size_t>(op))); }
  Kernels without(TunedOp op) const { return Kernels(Set(tuned_).reset(static_cast<size_t>(op))); }

  bool operator==(const Kernels&) const = default;

 private:
  using Set = std::bitset<kTunedOps.size()>;
  explicit Kernels(Set tuned) : tuned_(tuned) {}

  Set tuned_;
};

/// One way in which a model calls a tuned op. The op is checked with these settings before
/// training.
struct OpUse {
  TunedOp op;
  std::vector<int64_t> sizes;
  double dropout = 0;
  bool trains = true;  ///< False in a frozen part, which has no backward pass.

  bool operator==(const OpUse&) const = default;
};

using OpUses = std::vector<OpUse>;

}  // namespace fairtrain
