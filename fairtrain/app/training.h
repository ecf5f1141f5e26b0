#pragma once

#include "fairtrain/app/recipe.h"
#include "fairtrain/distributed/group.h"

namespace fairtrain::app {

/// One rank's whole run: builds the parts that the recipe names, and trains. Collective. Returns
/// the exit status.
int run_training(const Recipe& recipe, distributed::Group& group);

}  // namespace fairtrain::app
