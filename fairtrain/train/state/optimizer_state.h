#pragma once

#include <vector>

#include "fairtrain/core/optimizer.h"
#include "fairtrain/core/stateful.h"
#include "fairtrain/distributed/replicas/replicas.h"

namespace fairtrain::train {

/// Stores the weights and the optimizer unsharded and by parameter name, however ranks shard them.
class OptimizerState : public Stateful {
 public:
  OptimizerState(Parameters& parameters, Optimizer& optimizer, distributed::Replicas& replicas,
                 distributed::Group& group);

  /// Collective. On the first rank, a host copy of the model. Throws RunError if it is not finite.
  checkpoint::Node save_weights() const;

  /// Collective. On the first rank, a host copy of the optimizer's state.
  checkpoint::Node save() const override;
  void restore(const checkpoint::Node& state) override;

  std::string optimizer_name() const { return optimizer_.name(); }

 private:
  /// Collective. On the first rank, a host copy of a slot for all shares.
  at::Tensor collect(const Optimizer::Slot& slot) const;
  /// Collective. If Replicas::ranks_differ(), each rank's weights and state, on the first rank.
  checkpoint::Node::List save_each_rank() const;
  /// `slots` are host copies of all shares, and `steps` has a count for each leaf.
  checkpoint::Node to_node(const std::vector<Optimizer::Slot>& slots,
                           const at::Tensor& steps) const;
  checkpoint::Node present_settings() const;

  void restore_slots(const checkpoint::Node& state);
  void restore_settings(const checkpoint::Node& state);

  Parameters& parameters_;
  Optimizer& optimizer_;
  distributed::Replicas& replicas_;
  distributed::Group& group_;
  checkpoint::Node configured_settings_;
};

}  // namespace fairtrain::train
