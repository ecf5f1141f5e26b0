#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/core/kernels.h"
#include "fairtrain/core/parameters.h"

namespace fairtrain::optim {

struct AdamOptions {
  double beta1;
  double beta2;
  double epsilon;
  double weight_decay;

  static AdamOptions declare(config::Section& optimizer);
};

/// fairseq's Adam with decoupled weight decay, on flat buffers. It differs from PyTorch's AdamW in
/// that epsilon meets the second moment before that is corrected for bias. A leaf that does not
/// train in an update is left alone, and its count of steps stands still.
class Adam {
 public:
  struct State {
    at::Tensor mean;             ///< fp32, over the share.
    at::Tensor mean_square;      ///< fp32, over the share.
    std::vector<int64_t> steps;  ///< For every leaf.
  };

  /// Optimises the elements `share` of the parameters.
  Adam(const AdamOptions& options, Parameters& parameters, Extent share, Kernels kernels = {});

  /// Takes one step along the parameters' gradients times `factor`, which it may overwrite.
  void step(double factor, double rate);

  State& state() { return state_; }
  AdamOptions& options() { return options_; }

  /// What an optimizer of `share` will allocate.
  static int64_t bytes(Extent share, at::ScalarType gradient_type, Kernels kernels);

 private:
  void step_reference(Extent extent, int64_t steps, double factor, double rate);
  void step_fused(Extent extent, int64_t steps, double factor, double rate);

  AdamOptions options_;
  Parameters& parameters_;
  Extent share_;
  Kernels kernels_;
  State state_;
};

}  // namespace fairtrain::optim
