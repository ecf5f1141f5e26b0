#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/core/parameters.h"
#include "fairtrain/core/tally.h"
#include "fairtrain/distributed/group.h"

namespace fairtrain::distributed {

struct ReplicaOptions {
  enum class Exchange {
    kOverlapped,  ///< c10d::Reducer sends gradients in buckets during the backward pass.
    kFlat,        ///< One all-reduce of the flat gradient after it.
    kGossip,      ///< No gradients: each rank steps alone, then averages with one peer.
  };

  Exchange exchange;
  int64_t bucket_bytes;
  bool half_precision_exchange;
  bool shard_optimizer;

  static ReplicaOptions declare(config::Section& distributed_training);
};

/// The gradients of one update, as they stand in Parameters::gradients().
struct Gradients {
  report::Totals totals;  ///< The tally, summed over all ranks.
  double factor;          ///< Turns this rank's buffer into the mean gradient.
  double norm;  ///< The L2 norm of the mean gradient. Not finite if this rank's gradients are
                ///< unusable.

  // These two fields are equal on every rank:
  double reported_norm;  ///< The gradient norm to log. Not finite if no rank can step.
  bool overflowed;       ///< Whether the gradients overflowed on any rank.
};

/// How the ranks' copies of a model cooperate. mean_gradients() and the methods after it
/// are collectives.
class Replicas {
 public:
  virtual ~Replicas() = default;

  /// The shard of the flat weights that this rank's optimizer updates: whole leaves, possibly none.
  virtual Extent share() const = 0;

  /// Whether ranks have weights and optimizer state of their own.
  virtual bool ranks_differ() const = 0;

  /// The device memory that this takes beside the parameters.
  virtual int64_t extra_bytes() const = 0;

  /// Readies the parameters for an update, or for retrying one.
  virtual void begin_update(int64_t updates_done) = 0;

  /// Runs the backward pass, accumulating the gradients. `last` promises that no other pass follows
  /// in this update.
  virtual void backward(const at::Tensor& loss, bool last) = 0;

  /// Finishes the update's gradient exchange, even if this rank made no pass or aborted one. Each
  /// loss was multiplied by `loss_scale`. This is the update's one planned wait for the device.
  virtual Gradients mean_gradients(const Tally& tally, double loss_scale) = 0;

  /// Sums `tensor`, in place, over the ranks that have other shares of the same weights.
  virtual void sum_over_shares(const at::Tensor& tensor) = 0;

  /// Call after the optimizer step, even on a rank that had to skip it.
  virtual void finish_update(int64_t updates_done) = 0;

  /// Runs `use` while the weights are those of the one model to validate or to save.
  virtual void with_common_model(const std::function<void()>& use) = 0;

  /// Gathers each rank's buffer over its share() into one tensor on the first rank's host. Other
  /// ranks get an undefined tensor.
  virtual at::Tensor collect(const at::Tensor& own) = 0;

  /// If ranks_differ(), a copy of each rank's tensor on the first rank's host. Otherwise nothing.
  virtual std::vector<at::Tensor> collect_each(const at::Tensor& own) = 0;
};

/// The share of `rank` in a sharded optimizer: as even as cuts between leaves allow.
Extent shard_of(const Parameters& parameters, int rank, int ranks);

/// Collective. Gives every rank the first one's weights.
std::unique_ptr<Replicas> make_replicas(const ReplicaOptions& options, Group& group,
                                        Parameters& parameters);

}  // namespace fairtrain::distributed
