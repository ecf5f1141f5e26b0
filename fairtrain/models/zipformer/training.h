#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::zipformer {

/// Declares the model's options. What it returns builds a new model, or one from a checkpoint.
ModelBuilder declare_model(const config::Reader& reader);

}  // namespace fairtrain::zipformer
