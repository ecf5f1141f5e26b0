#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "fairtrain/base/random.h"
#include "fairtrain/data/batching.h"

namespace fairtrain::data {

/// How an epoch's microbatches are grouped into updates.
struct Grouping {
  int64_t world_size = 1;
  std::vector<int64_t> update_freq = {1};  ///< By epoch; the last holds from then on.
  bool skip_remainder = false;             ///< Leave out an epoch's last update if it is short.
  int64_t ordered_epochs = 0;              ///< Epochs at the start that are not shuffled.

  int64_t microbatches_per_update(int64_t epoch) const;
};

/// A place in the training data, between two updates.
struct Position {
  int64_t epoch = 1;
  /// The epoch's microbatches in order; null if the epoch has not begun.
  std::shared_ptr<const std::vector<Microbatch>> order;
  int64_t done = 0;  ///< How many of them were trained on.
};

struct PlannedUpdate {
  int64_t epoch;
  int64_t number_in_epoch;  ///< From 1.
  int64_t updates_in_epoch;
  std::vector<Microbatch> microbatches;  ///< Those of all ranks together.
  Position after;

  /// Of the epoch, once this update is made.
  double share_done() const { return static_cast<double>(number_in_epoch) / updates_in_epoch; }
};

/// Deals out updates, epoch after epoch. They follow from the microbatches, the key and the
/// grouping, and not from the ranks that run them.
class UpdatePlanner {
 public:
  UpdatePlanner(std::vector<Microbatch> microbatches, Grouping grouping, RandomKey key,
                Position start = {});

  PlannedUpdate next();

 private:
  std::vector<Microbatch> microbatches_;
  Grouping grouping_;
  RandomKey key_;
  Position position_;
};

}  // namespace fairtrain::data
