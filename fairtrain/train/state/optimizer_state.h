#pragma once

#include "fairtrain/checkpoint/node.h"
#include "fairtrain/distributed/replicas/replicas.h"
#include "fairtrain/optim/adam.h"

namespace fairtrain::train {

/// Stores the weights and the optimizer by parameter name and whole, however ranks share them.
class OptimizerState {
 public:
  OptimizerState(Parameters& parameters, optim::Adam& optimizer, distributed::Replicas& replicas,
                 distributed::Group& group);

  /// Collective. On the first rank, a host copy of the model. Throws RunError if it is not finite.
  checkpoint::Node save_weights() const;

  /// Collective. On the first rank, a host copy of the optimizer's state.
  checkpoint::Node save() const;

  void restore(const checkpoint::Node& state);

 private:
  checkpoint::Node by_name(const at::Tensor& flat) const;
  checkpoint::Node moments_by_name(const at::Tensor& mean, const at::Tensor& mean_square,
                                   const at::Tensor& steps) const;
  void restore_moments(const checkpoint::Node& moments);
  void restore_settings(const checkpoint::Node& state);

  Parameters& parameters_;
  optim::Adam& optimizer_;
  distributed::Replicas& replicas_;
  distributed::Group& group_;
  optim::AdamOptions configured_;
};

}  // namespace fairtrain::train
