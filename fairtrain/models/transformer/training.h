#pragma once

#include "fairtrain/core/catalog.h"
#include "fairtrain/models/transformer/shape.h"

namespace fairtrain::transformer {

/// Declares an architecture's options, and returns what builds its model for a run: for the run's
/// task, and with the weights of its starting point.
ModelBuilder declare_model(const config::Reader& reader, const Architecture& architecture);

}  // namespace fairtrain::transformer
