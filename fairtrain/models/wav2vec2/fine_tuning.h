#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::models {

/// Adds the models `wav2vec_ctc` and `hubert_ctc`.
void register_wav2vec2(Catalog& catalog);

}  // namespace fairtrain::models
