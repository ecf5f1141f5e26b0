#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fairtrain/core/task.h"
#include "fairtrain/data/batching.h"
#include "fairtrain/train/options.h"

namespace fairtrain::train {

/// A dataset, with how it is cut into microbatches.
struct Subset {
  std::string name;
  std::unique_ptr<Dataset> dataset;
  std::vector<int64_t> ids;  ///< The dataset's ids, less those that exceed `limits` by themselves.
  data::BatchLimits limits;
  int64_t seed = 0;
  int64_t ordered_epochs = 0;  ///< Epochs at the start that are not shuffled.
  /// The first epoch's microbatches, not shuffled. Validation and MemoryBudget use them.
  std::vector<data::Microbatch> microbatches;

  EpochRequest request(int64_t epoch) const {
    return {ids, limits, seed, epoch, epoch > ordered_epochs};
  }
  /// A training epoch's microbatches, in order.
  std::vector<data::Microbatch> plan(int64_t epoch) const {
    return dataset->plan_epoch(request(epoch));
  }
  /// The total size of `microbatches`, in the dataset's unit.
  double work() const;
};

/// Reads and checks a subset, and logs its size. Throws UserError.
Subset load_subset(const Task& task, const std::string& name, Task::Purpose purpose,
                   const DatasetOptions& options, const Model& model, int64_t seed);

}  // namespace fairtrain::train
