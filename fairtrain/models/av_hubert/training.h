#pragma once

#include "fairtrain/core/catalog.h"
#include "fairtrain/models/av_hubert/options.h"

namespace fairtrain::av_hubert {

/// Declares a model's options, and returns what builds it for a run: from the run's own checkpoint,
/// from model.w2v_path, or from nothing.
ModelBuilder declare_model(Kind kind, const config::Reader& reader);

}  // namespace fairtrain::av_hubert
