#pragma once

#include <optional>

#include "fairtrain/run/recipe.h"

namespace fairtrain::run {

/// Trains on the ranks that this command is responsible for, and returns its exit status. If it
/// would start all of a job's several ranks, it first checks the data, and on a CPU starts only as
/// many as the machine can run. It forks, so distributed::launch()'s rules apply.
int start_ranks(const Recipe& recipe, std::optional<int> local_rank);

}  // namespace fairtrain::run
