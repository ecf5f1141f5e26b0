#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::av_hubert {

/// Adds AV-HuBERT's models and criterion, and the reading and exporting of its files. The catalog
/// must have the criterion `hubert`.
void register_family(Catalog& catalog);

}  // namespace fairtrain::av_hubert
