#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "fairtrain/distributed/group.h"
#include "fairtrain/run/recipe.h"
#include "fairtrain/train/scoring.h"
#include "fairtrain/train/state/start.h"
#include "fairtrain/train/subset.h"

namespace fairtrain::run {

/// A run's model and data, read from the user's files and checked.
struct RunInputs {
  std::unique_ptr<Task> task;
  train::Start start;
  std::unique_ptr<Model> model;
  std::unique_ptr<Criterion> criterion;
  std::unique_ptr<train::Scoring> scoring;
  train::Subset training;
  std::vector<train::Subset> validation;
  config::Value config;  ///< The recipe's config, with what the model took from files.

  /// Collective. Writes nothing. Throws UserError.
  static RunInputs read(const Recipe& recipe, const Runtime& runtime,
                        const train::CheckpointFolder& folder, distributed::Group& group);
};

}  // namespace fairtrain::run
