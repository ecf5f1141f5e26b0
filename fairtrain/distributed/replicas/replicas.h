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
  double norm;            ///< Of that mean. Not finite if this rank's gradients are unusable.

  // The same on every rank:
  double reported_norm;  ///< Not finite if no rank can step.
  bool overflowed;       ///< On any rank.
};

/// How the ranks' copies of a model cooperate. mean_gradients() and the methods after it
/// are collectives.
class Replicas {
 public:
  virtual ~Replicas() = default;

  /// The elements that this rank's optimizer looks after.
  virtual Extent share() const = 0;

  /// Whether ranks have weights and optimizer state of their own.
  virtual bool differ() const = 0;

  /// The device memory that this takes beside the parameters.
  virtual int64_t extra_bytes() const = 0;

  /// Readies the parameters for an update, or for making one again.
  virtual void begin_update(int64_t updates_done) = 0;

  /// Adds to the gradients. `last` promises that no other pass follows in this update.
  virtual void backward(const at::Tensor& loss, bool last) = 0;

  /// Ends the update's passes, of which this rank may have made none or broken one off. Each loss
  /// was multiplied by `loss_scale`. This is the update's one planned wait for the device.
  virtual Gradients mean_gradients(const Tally& tally, double loss_scale) = 0;

  /// After the optimizers have stepped, even if this rank's could not.
  virtual void finish_update(int64_t updates_done) = 0;

  /// Runs `use` while the weights are those of the one model to validate or to save.
  virtual void with_common_model(const std::function<void()>& use) = 0;

  /// From each rank's buffer over its share(), a whole copy on the first rank's host. Undefined
  /// elsewhere.
  virtual at::Tensor collect(const at::Tensor& own) = 0;

  /// Where ranks differ, a copy of each rank's tensor on the first rank's host. Otherwise nothing.
  virtual std::vector<at::Tensor> collect_each(const at::Tensor& own) = 0;
};

/// Collective. Gives every rank the first one's weights.
std::unique_ptr<Replicas> make_replicas(const ReplicaOptions& options, Group& group,
                                        Parameters& parameters);

}  // namespace fairtrain::distributed
