#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fairtrain/core/task.h"
#include "fairtrain/data/batching.h"
#include "fairtrain/train/options.h"

namespace fairtrain::train {

/// A dataset, cut into microbatches.
struct Subset {
  std::string name;
  std::unique_ptr<Dataset> dataset;
  data::BatchLimits limits;
  std::vector<data::Microbatch> microbatches;  ///< Longest utterances first.

  /// The lengths of a microbatch's utterances, in samples.
  std::vector<int64_t> lengths(const data::Microbatch& ids) const;
};

/// Reads and checks a subset, and logs its size. Throws UserError.
Subset load_subset(const Task& task, const std::string& name, Task::Purpose purpose,
                   const DatasetOptions& options, const AudioInput& input, RandomKey key);

}  // namespace fairtrain::train
