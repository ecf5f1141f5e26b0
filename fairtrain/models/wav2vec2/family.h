#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::wav2vec2 {

/// Adds all that is particular to wav2vec 2.0 and HuBERT: their models, the contrastive criterion,
/// and the reading and exporting of their files.
void register_family(Catalog& catalog);

}  // namespace fairtrain::wav2vec2
