#pragma once

#include <cstdint>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/core/optimizer.h"

namespace fairtrain::optim {

struct AdamOptions {
  double beta1;
  double beta2;
  double epsilon;
  double weight_decay;

  static AdamOptions declare(config::Section& optimizer);
};

/// fairseq's Adam with decoupled weight decay, on flat buffers. It differs from PyTorch's AdamW in
/// that epsilon is added to the root of the second moment before bias correction. A leaf that does
/// not train in an update is left alone, and its count of steps stands still.
class Adam : public Optimizer {
 public:
  Adam(const AdamOptions& options, const OptimizerContext& context);

  std::string name() const override { return "Adam"; }
  void step(double factor, double rate) override;
  std::vector<Slot> slots() override;
  std::vector<Setting> settings() override;

 private:
  /// Neighbouring leaves that are stepped alike. Usually that is all of them.
  struct Run {
    Extent extent;
    int64_t steps = 0;
    ParameterGroup group;
  };

  void step_reference(const Run& run, double factor, double rate);
  void step_fused(const Run& run, double factor, double rate);

  AdamOptions options_;
  Parameters& parameters_;
  Extent share_;
  Kernels kernels_;
  at::Tensor mean_;
  at::Tensor mean_square_;
};

void register_adam(Catalog& catalog);

}  // namespace fairtrain::optim
