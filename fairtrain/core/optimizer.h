#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fairtrain/core/kernels.h"
#include "fairtrain/core/parameters.h"

namespace fairtrain {

/// What an optimizer is built from.
struct OptimizerContext {
  Parameters& parameters;
  /// The shard of the flat weights that this rank updates. It consists of whole leaves.
  Extent share;
  Kernels kernels;
  /// Collective: sums a tensor over the ranks that shard the optimizer, in place. An optimizer that
  /// clips by a norm of its own needs it. Every rank steps equally often.
  std::function<void(const at::Tensor&)> sum_over_shares = [](const at::Tensor&) {};
};

/// Turns gradients into new weights. It names its state, and the trainer then saves, restores and
/// shards that state.
class Optimizer {
 public:
  /// One named part of the state, on the model's device. Restoring overwrites it in place.
  struct Slot {
    enum class Layout {
      kPerElement,  ///< fp32, over the share.
      kPerEntry,    ///< A row for each of Parameters::entries(). Only the share's rows count.
      kGlobal,      ///< Identical on all ranks that shard the optimizer.
    };

    std::string name;
    Layout layout;
    at::Tensor values;
    bool optional = false;  ///< If a checkpoint lacks the slot, its initial values stay.
  };

  /// A hyperparameter that a fairseq checkpoint overrides, as it does in fairseq.
  struct Setting {
    std::string name;
    double* value;
  };

  explicit Optimizer(const Parameters& parameters) : steps_(parameters.leaves().size()) {}
  virtual ~Optimizer() = default;

  /// The optimizer's name for messages, such as "Adam".
  virtual std::string name() const = 0;

  /// Updates the share's leaves that train in this update, using their gradients times `factor` and
  /// the learning rate `rate`. It may overwrite the gradients, and must leave Parameters::weights()
  /// up to date. It counts a step for every leaf that trains, in the share or not.
  virtual void step(double factor, double rate) = 0;

  virtual std::vector<Slot> slots() = 0;
  virtual std::vector<Setting> settings() { return {}; }

  /// For each leaf, how often it was stepped. A checkpoint has no state for a leaf with no steps.
  virtual std::vector<int64_t>& steps() { return steps_; }

 private:
  std::vector<int64_t> steps_;
};

/// An optimizer with its options, before it has any state.
struct OptimizerBuilder {
  OpUses tuned_ops;
  /// How many fp32 numbers of state the optimizer keeps for each weight.
  int64_t slots_per_element = 0;
  /// The temporary memory that a step needs beside the optimizer's state.
  std::function<int64_t(const OptimizerContext&)> working_bytes = [](const OptimizerContext&) {
    return int64_t{0};
  };
  std::function<std::unique_ptr<Optimizer>(const OptimizerContext&)> build;
};

}  // namespace fairtrain
