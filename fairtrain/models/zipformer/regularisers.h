#pragma once

#include <functional>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/core/runtime.h"
#include "fairtrain/models/zipformer/schedules.h"

namespace fairtrain::zipformer {

/// Draws `count` values for the module `name`: each is 0 with `probability`, and else 1. Equal
/// arguments give equal values, so a layer that is computed again makes the same choices.
using Dice =
    std::function<std::vector<float>(const std::string& name, int64_t count, double probability)>;

Dice dice_of(RandomKey key);

/// What one training pass leaves out at random, and how it edits gradients. Each `name` is a place
/// in the model. By default it does nothing, as at inference.
class Regularisers {
 public:
  enum class Mode {
    kAll,
    kNone,     ///< Nothing is left out, and no random editor runs.
    kEditors,  ///< Nothing is left out, and every editor runs.
  };

  Regularisers() = default;
  Regularisers(Mode mode, double batch_count, Dice dice, Runtime runtime)
      : training_(true),
        mode_(mode),
        count_(batch_count),
        dice_(std::move(dice)),
        runtime_(runtime) {}

  bool training() const { return training_; }

  /// Ones, with zeros at the `rate`. Undefined if nothing can be left out.
  at::Tensor keep(const std::string& name, at::IntArrayRef shape, const Ramp& rate) const {
    return mask(name, shape, rate, /*rescales=*/false);
  }
  /// As keep(), but scaled to a mean of 1.
  at::Tensor dropout(const std::string& name, at::IntArrayRef shape, const Ramp& rate) const {
    return mask(name, shape, rate, /*rescales=*/true);
  }
  /// Whether something is left out for the whole batch.
  bool skips(const std::string& name, const Ramp& rate) const;

  at::Tensor balance(const at::Tensor& x, const std::string& name, const Balancer& balancer) const;
  at::Tensor whiten(const at::Tensor& x, const std::string& name, const Whitener& whitener,
                    int64_t groups = 1) const;
  at::Tensor limit(const at::Tensor& weight, const std::string& name, const Ramp& lowest,
                   double highest) const;
  at::Tensor penalize(const at::Tensor& scores, const std::string& name) const;

 private:
  at::Tensor mask(const std::string& name, at::IntArrayRef shape, const Ramp& rate,
                  bool rescales) const;
  bool edits(const std::string& name, double probability) const;

  bool training_ = false;
  Mode mode_ = Mode::kNone;
  double count_ = 0;
  Dice dice_;
  Runtime runtime_;
};

/// x times `mask`, which may be undefined.
inline at::Tensor masked(const at::Tensor& x, const at::Tensor& mask) {
  return mask.defined() ? x.mul(mask) : x;
}

/// x plus the `branch` times `mask`, which may be undefined.
inline at::Tensor add_kept(const at::Tensor& x, const at::Tensor& branch, const at::Tensor& mask) {
  return mask.defined() ? x.addcmul(branch, mask) : x.add(branch);
}

}  // namespace fairtrain::zipformer
