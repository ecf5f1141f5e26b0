#pragma once

#include "fairtrain/run/inputs.h"

/// What all ranks must have in common before the first update. Each check is a collective, and
/// throws a UserError that names what differs.
namespace fairtrain::run {

void require_same_config(const Recipe& recipe, distributed::Group& group);

void require_same_inputs(const RunInputs& inputs, distributed::Group& group);

}  // namespace fairtrain::run
