#pragma once

#include <vector>

#include "fairtrain/run/recipe.h"
#include "fairtrain/train/state/start.h"
#include "fairtrain/train/subset.h"

/// What all ranks must have in common before the first update. Each check is a collective, and
/// throws a UserError that names what differs.
namespace fairtrain::run {

void require_same_config(const Recipe& recipe, distributed::Group& group);

/// `weights` are those that the model was given on this rank.
void require_same_inputs(const Task& task, const train::Subset& training,
                         const std::vector<train::Subset>& validation, const train::Start& start,
                         const Parameters& weights, distributed::Group& group);

}  // namespace fairtrain::run
