#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "fairtrain/data/batching.h"

namespace fairtrain::data {

/// How an epoch's microbatches are grouped into updates.
struct Grouping {
  int64_t world_size = 1;
  std::vector<int64_t> update_freq = {1};  ///< By epoch; the last holds from then on.
  bool skip_remainder = false;             ///< Leave out an epoch's last update if it is short.

  int64_t microbatches_per_update(int64_t epoch) const;
};

/// A place in the training data, between two updates.
struct Position {
  int64_t epoch = 1;
  /// The epoch's microbatches in order; null if the epoch has not begun.
  std::shared_ptr<const std::vector<Microbatch>> order;
  int64_t done = 0;  ///< How many microbatches of `order` were trained on.
  /// Whether `order` is something other than what EpochPlans gives, as after batching anew.
  bool replanned = false;
};

struct PlannedUpdate {
  int64_t epoch;
  int64_t number_in_epoch;  ///< From 1.
  int64_t updates_in_epoch;
  std::vector<Microbatch> microbatches;  ///< The microbatches of all ranks together.
  Position after;
  int64_t full_size = 1;  ///< The microbatches of an update, unless it is the short last one.

  /// The fraction of the epoch that is done once this update is made.
  double share_done() const { return static_cast<double>(number_in_epoch) / updates_in_epoch; }
};

/// Gives an epoch's microbatches in the order of training, the same each time that it is asked.
using EpochPlans = std::function<std::vector<Microbatch>(int64_t epoch)>;

/// Yields the updates, epoch after epoch. They depend on the plans and the grouping, and not on the
/// ranks that run them.
class UpdatePlanner {
 public:
  /// Throws UserError if Grouping::skip_remainder would leave no update.
  UpdatePlanner(EpochPlans plans, Grouping grouping, Position start = {});

  PlannedUpdate next();

 private:
  void begin_epoch();

  EpochPlans plans_;
  Grouping grouping_;
  Position position_;
};

}  // namespace fairtrain::data
