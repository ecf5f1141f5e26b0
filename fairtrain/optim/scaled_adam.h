#pragma once

#include <optional>

#include "fairtrain/config/section.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/core/optimizer.h"
#include "fairtrain/optim/entry_segments.h"

namespace fairtrain::optim {

struct ScaledAdamOptions {
  double clipping_scale = 2;

  static ScaledAdamOptions declare(config::Section& optimizer);
};

/// icefall's ScaledAdam. Each tensor moves in proportion to its size, which is its root mean
/// square, and that size is learned too. Gradients are clipped at a multiple of their recent median
/// norm. The state has icefall's names. A step never waits for the device.
class ScaledAdam : public Optimizer {
 public:
  static constexpr int64_t kSizePeriod = 4;   ///< Steps between changes of a tensor's size.
  static constexpr int64_t kNormsKept = 100;  ///< Steps between changes of the clipping threshold.

  ScaledAdam(const ScaledAdamOptions& options, const OptimizerContext& context);

  std::string name() const override { return "ScaledAdam"; }
  void step(double factor, double rate) override;
  std::vector<Slot> slots() override;

 private:
  struct Plan;

  /// Counts a step for the leaves that train, and works out what that step is for each entry.
  Plan plan_step(double rate);
  /// Measures the size of the entries that `wanted` marks.
  void measure_sizes(const at::Tensor& wanted);
  /// What to multiply the gradients by at step `t`, given each entry's sum of their squares.
  at::Tensor clipping(const at::Tensor& squares, int64_t t);
  /// The relative change of each entry's size.
  at::Tensor size_steps(const Plan& plan);

  ScaledAdamOptions options_;
  OptimizerContext context_;
  std::optional<EntrySegments> segments_;  ///< Nothing for an empty share.
  at::Tensor elements_;                    ///< The number of elements of each entry.
  at::Tensor is_scalar_;
  at::Tensor limits_;  ///< The largest magnitude of each entry's weights.
  at::Tensor momentum_;
  at::Tensor mean_square_;
  at::Tensor sizes_;
  at::Tensor size_gradients_;  ///< [entries, kSizePeriod]
  at::Tensor size_mean_square_;
  at::Tensor norms_;
  at::Tensor threshold_;
};

void register_scaled_adam(Catalog& catalog);

}  // namespace fairtrain::optim
