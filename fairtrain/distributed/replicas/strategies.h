#pragma once

#include <memory>

#include "fairtrain/distributed/replicas/replicas.h"

/// The parts from which make_replicas chooses.
namespace fairtrain::distributed {

/// Leaves in every rank's gradients the mean of all ranks' gradients.
class GradientExchange {
 public:
  virtual ~GradientExchange() = default;

  virtual int64_t extra_bytes() const = 0;

  /// Prepares for an update. Call it after Parameters::begin_update.
  virtual void prepare() {}

  /// See Replicas::backward.
  virtual void backward(const at::Tensor& loss, bool last) = 0;

  /// Collective: exchanges whatever backward() has not.
  virtual void finish() = 0;
};

std::unique_ptr<GradientExchange> make_overlapped_exchange(const ReplicaOptions& options,
                                                           Group& group, Parameters& parameters);

std::unique_ptr<Replicas> make_gossip(Group& group, Parameters& parameters);

/// Gives the fp64 sum of squares of whole blocks of a flat buffer, on its device, as one element.
at::Tensor sum_of_squares(const at::Tensor& flat);

/// A copy on the host, even of a tensor that is there already.
at::Tensor host_copy(const at::Tensor& tensor);

}  // namespace fairtrain::distributed
