#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::wav2vec2 {

/// Adds the criterion `wav2vec`, which is wav2vec 2.0's pre-training loss.
void register_contrastive_criterion(Catalog& catalog);

}  // namespace fairtrain::wav2vec2
