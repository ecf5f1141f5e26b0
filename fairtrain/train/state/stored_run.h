#pragma once

#include <cstdint>

#include "fairtrain/core/catalog.h"

namespace fairtrain::train {

/// The state of the run in a checkpoint, in the layout of fairtrain's own (docs/checkpoints.md).
/// Another trainer's is translated, and has only the entries that it stores.
/// Throws UserError.
checkpoint::Node stored_run(const StartingPoint& start, const Model& model);

int64_t stored_updates(const StartingPoint& start);

}  // namespace fairtrain::train
