#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <vector>

#include "fairtrain/core/task.h"
#include "fairtrain/data/update_plan.h"
#include "fairtrain/distributed/group.h"
#include "fairtrain/train/subset.h"

namespace c10 {
class ThreadPool;
}

namespace fairtrain::train {

/// Threads that read batches into host memory.
class Loader {
 public:
  Loader(int64_t threads, int64_t prefetch, at::Device device);
  ~Loader();

  /// Starts reading. The future rethrows what reading throws.
  std::shared_future<Batch> request(const Dataset& dataset, data::Microbatch ids, RandomKey key);

  /// How many batches a caller should request ahead of the one that it uses.
  int64_t prefetch() const { return prefetch_; }

 private:
  int64_t prefetch_;
  at::Device device_;
  std::unique_ptr<c10::ThreadPool> pool_;
};

/// This rank's part of an update.
struct Update {
  struct Microbatch {
    int64_t place;  ///< Its index among the update's microbatches on all ranks.
    std::shared_future<Batch> batch;
  };

  data::PlannedUpdate plan;
  std::vector<Microbatch> microbatches;  ///< May be none.
};

/// The training updates in order, read ahead across the ends of epochs.
class Feed {
 public:
  Feed(const Subset& subset, data::UpdatePlanner planner, Loader& loader,
       const distributed::Group& group);

  Update next();

 private:
  void request_update();

  const Subset& subset_;
  data::UpdatePlanner planner_;
  Loader& loader_;
  const distributed::Group& group_;
  std::deque<Update> ahead_;
};

}  // namespace fairtrain::train
