#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::wav2vec2 {

/// Adds the models `wav2vec_ctc` and `hubert_ctc`, and K-wav2vec's `wav2vec_ctc2` and
/// `wav2vec_ctc3`.
void register_fine_tuning(Catalog& catalog);

}  // namespace fairtrain::wav2vec2
