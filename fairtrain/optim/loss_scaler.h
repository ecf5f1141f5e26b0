#pragma once

#include <cstdint>
#include <optional>

#include "fairtrain/checkpoint/node.h"
#include "fairtrain/config/section.h"
#include "fairtrain/core/stateful.h"

namespace fairtrain::optim {

struct LossScaleOptions {
  double initial;
  std::optional<int64_t> window;
  double tolerance;
  std::optional<double> floor;
  double fatal;

  static LossScaleOptions declare(config::Section& common);
};

/// Multiplies the loss so that fp16 gradients neither vanish nor overflow, by fairseq's rule.
class LossScaler : public Stateful {
 public:
  /// No scaling, for precisions with fp32's range: the scale is 1, and an overflow is beyond
  /// repair.
  LossScaler() = default;

  LossScaler(const LossScaleOptions& options, int64_t microbatches_per_update);

  bool dynamic() const { return options_.has_value(); }
  double scale() const { return scale_; }

  /// Adapts to one attempted update. Returns false if it overflowed and no lower scale is left.
  [[nodiscard]] bool observe(bool overflowed);

  /// The scaler's state; None unless dynamic().
  checkpoint::Node save() const override;
  /// Entries that `state` lacks keep their values.
  void restore(const checkpoint::Node& state) override;

 private:
  std::optional<LossScaleOptions> options_;
  double scale_ = 1;
  int64_t since_overflow_ = 0;
  int64_t since_rescale_ = 0;
  int64_t overflows_ = 0;  ///< Overflows since the scale last fell.
  int64_t overflows_in_a_row_ = 0;
};

}  // namespace fairtrain::optim
