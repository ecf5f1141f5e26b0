#pragma once

#include "fairtrain/distributed/group.h"
#include "fairtrain/run/inputs.h"
#include "fairtrain/run/recipe.h"

namespace fairtrain::run {

/// One rank's whole run: builds the parts that the recipe names, and trains. Collective. Returns
/// the exit status.
int run_training(const Recipe& recipe, distributed::Group& group);

/// Reads all that the run would before its first update, on the CPU, and writes to none of its
/// folders. Collective. Throws the UserError that the run would.
RunInputs check_inputs(const Recipe& recipe, distributed::Group& group);

}  // namespace fairtrain::run
